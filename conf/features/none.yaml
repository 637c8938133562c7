name: none
columns: [] # numeric columns of your table
