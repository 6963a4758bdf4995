# Trains on two workers, with a GPU each. Build `Dockerfile`, push it, and name it under `image`.
# The claim `faces` holds the pictures and `runs` gets the results; both workers must mount them.
apiVersion: v1
kind: Service
metadata:
  name: gln-fit
spec:
  clusterIP: None  # gives each worker a name in DNS
  publishNotReadyAddresses: true
  selector:
    batch.kubernetes.io/job-name: gln-fit
  ports:
    - port: 2222
---
apiVersion: batch/v1
kind: Job
metadata:
  name: gln-fit
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  # When one worker dies the other exits too, and their replacements resume from the checkpoint.
  backoffLimit: 20
  podReplacementPolicy: Failed
  template:
    spec:
      subdomain: gln-fit
      restartPolicy: Never
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60  # to finish the step and save
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        fsGroup: 65534
      containers:
        - name: worker
          image: keras-gln
          command: [gln, fit]
          args: [--arch=face, --scale=4, --steps=50000, --batch-size=64, --data=/faces, --out=/runs/face-x4]
          env:
            - name: INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: TF_CONFIG
              value: >-
                {"cluster": {"worker": ["gln-fit-0.gln-fit:2222", "gln-fit-1.gln-fit:2222"]},
                "task": {"type": "worker", "index": $(INDEX)}}
          resources:
            requests:
              cpu: "8"
              memory: 16Gi
            limits:
              memory: 16Gi
              nvidia.com/gpu: 1
          volumeMounts:
            - name: faces
              mountPath: /faces
              readOnly: true
            - name: runs
              mountPath: /runs
      volumes:
        - name: faces
          persistentVolumeClaim:
            claimName: faces
        - name: runs
          persistentVolumeClaim:
            claimName: runs
