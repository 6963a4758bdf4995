# The model root. Mount it wherever `gln export --out` runs, so that versions appear by rename.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: keras-gln-models
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 5Gi
