name: kpca
components: null # 150, or for frames as many as they have values
landmarks: 2000
