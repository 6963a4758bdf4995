# Reachable inside the cluster only, because the server has no authentication.
apiVersion: v1
kind: Service
metadata:
  name: keras-gln
spec:
  selector:
    app.kubernetes.io/name: keras-gln
  ports:
    - name: grpc
      port: 8500
      targetPort: grpc
      appProtocol: kubernetes.io/h2c
    - name: http
      port: 8501
      targetPort: http
