# Takes whole photos, finds and composites their faces, and leaves the networks to TensorFlow Serving.
# Its replicas keep no state and need no GPU.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: keras-gln-front
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: keras-gln-front
  template:
    metadata:
      labels:
        app.kubernetes.io/name: keras-gln-front
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8501"
        prometheus.io/path: /metrics
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 80  # the preStop pause, and a minute for the calls under way
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
      containers:
        - name: front
          image: keras-gln-front  # build serving/Dockerfile, and push it where the cluster can pull
          args: ["--backend=keras-gln:8500"]
          env:
            - name: KERAS_GLN_THREADS  # or it would count the node's cores
              value: "4"
          ports:
            - name: grpc
              containerPort: 8500
            - name: http
              containerPort: 8501
          resources:
            requests:
              cpu: "2"
              memory: 4Gi
            limits:
              memory: 6Gi
          readinessProbe:
            httpGet:
              path: /health
              port: http
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /health
              port: http
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              exec:
                command: [sleep, "10"]  # until the service sends it no new callers
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
---
# Reachable inside the cluster only, because the server has no authentication.
apiVersion: v1
kind: Service
metadata:
  name: keras-gln-front
spec:
  selector:
    app.kubernetes.io/name: keras-gln-front
  ports:
    - name: grpc
      port: 8500
      targetPort: grpc
      appProtocol: kubernetes.io/h2c
    - name: http
      port: 8501
      targetPort: http
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: keras-gln-front
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: keras-gln-front
  minReplicas: 2
  maxReplicas: 32
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 70
