name: segmental
