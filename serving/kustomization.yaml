# kubectl apply -k serving
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes/models.yaml
  - kubernetes/deployment.yaml
  - kubernetes/service.yaml
  - kubernetes/autoscaler.yaml
  - kubernetes/front.yaml
configMapGenerator:
  - name: keras-gln
    files:
      - config/batching.config
      - config/models.config
      - config/monitoring.config
