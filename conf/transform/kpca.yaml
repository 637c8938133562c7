name: kpca
components: 150
landmarks: 2000
