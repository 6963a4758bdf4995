apiVersion: apps/v1
kind: Deployment
metadata:
  name: keras-gln
spec:
  # The autoscaler owns the number of replicas.
  selector:
    matchLabels:
      app.kubernetes.io/name: keras-gln
  template:
    metadata:
      labels:
        app.kubernetes.io/name: keras-gln
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8501"
        prometheus.io/path: /monitoring/prometheus/metrics
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 120  # the preStop pause counts towards it
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      containers:
        - name: server
          # For CPU nodes, drop "-gpu" and the nvidia.com/gpu limit.
          image: tensorflow/serving:2.20.0-gpu
          args:
            - --model_config_file=/config/models.config
            - --monitoring_config_file=/config/monitoring.config
            - --enable_grpc_healthcheck_service=true
            - --enable_profiler=false
            - --max_num_load_retries=0
            # Calls past this many at once get RESOURCE_EXHAUSTED. The default is only 4 for each CPU.
            - --grpc_max_threads=32
            # Clients reconnect now and then, and so find the replicas that were added since.
            - --grpc_channel_arguments=grpc.max_connection_age_ms=60000,grpc.max_connection_age_grace_ms=30000
          ports:
            - name: grpc
              containerPort: 8500
            - name: http
              containerPort: 8501
          resources:
            requests:
              cpu: "2"
              memory: 8Gi
            limits:
              memory: 16Gi
              nvidia.com/gpu: 1
          # The ports open only once every model has loaded and warmed up.
          startupProbe:
            tcpSocket:
              port: grpc
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet:
              path: /v1/models/large-x4/metadata
              port: http
            timeoutSeconds: 3
          livenessProbe:
            grpc:
              port: 8500
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              exec:
                # The server drops its calls when it is stopped. So outlast the last connection:
                # 10 s to leave the service, its age of 60 s with 10% of jitter, and 30 s of grace.
                command: [sleep, "110"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: models
              mountPath: /models
              readOnly: true
            - name: config
              mountPath: /config
              readOnly: true
      volumes:
        - name: models
          persistentVolumeClaim:
            claimName: keras-gln-models
            readOnly: true
        - name: config
          configMap:
            name: keras-gln
