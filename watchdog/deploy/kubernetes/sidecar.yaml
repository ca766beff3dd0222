# hangdog beside an unchanged server, as a native sidecar (Kubernetes 1.29 and newer).
# It only reports. Set both images, the server's arguments and --match.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: inference
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: inference}
  template:
    metadata:
      labels: {app.kubernetes.io/name: inference}
      annotations: {kubectl.kubernetes.io/default-container: server}
    spec:
      shareProcessNamespace: true
      automountServiceAccountToken: false
      initContainers:
        - name: hangdog
          image: hangdog:0.1.0
          restartPolicy: Always
          args:
            - watch
            - --match=vllm serve
            - --listen=0.0.0.0:9747  # the kubelet and Prometheus cannot reach loopback
            - --out=/var/lib/hangdog
          env:
            - name: HANGDOG_WEBHOOK
              valueFrom:
                secretKeyRef: {name: hangdog, key: webhook, optional: true}
          ports:
            - {name: hangdog, containerPort: 9747}
          # This restarts the sidecar alone. A startup probe here would hold up the server, and a
          # readiness probe would take it out of service.
          livenessProbe:
            httpGet: {path: /livez, port: hangdog}
            initialDelaySeconds: 30
            timeoutSeconds: 5
            failureThreshold: 6
          # No CPU limit: throttled in mid-sample, it would keep a thread of the server stopped.
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsUser: 0  # added capabilities take effect for no other user
            runAsGroup: 0
            runAsNonRoot: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            capabilities:
              drop: [ALL]
              add: [SYS_PTRACE, DAC_READ_SEARCH]
          volumeMounts:
            - {name: incidents, mountPath: /var/lib/hangdog}
      containers:
        - name: server
          image: your-server:1.0
          command: [vllm, serve, /models/your-model, --tensor-parallel-size=4]
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          resources:
            limits: {nvidia.com/gpu: "4"}
          volumeMounts:
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        # No sizeLimit: going over one evicts the pod. hangdog keeps to --max-size by itself.
        - name: incidents
          emptyDir: {}
        - name: shared-memory
          emptyDir: {medium: Memory}
