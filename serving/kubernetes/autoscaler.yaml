# Decoding, encoding and protobuf stay on the CPU, so its load follows traffic even beside a GPU.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: keras-gln
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: keras-gln
  minReplicas: 1
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 70
