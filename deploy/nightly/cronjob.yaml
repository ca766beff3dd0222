# A nightly run on one node. Set the node, the image (see Dockerfile) and the number of GPUs.
# A Job that fails is a regression (exit code 1) or a night that could not be judged (2).
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: hangdog-nightly
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 2Gi
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: hangdog-nightly
spec:
  schedule: "0 21 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 7200
  failedJobsHistoryLimit: 7
  jobTemplate:
    spec:
      activeDeadlineSeconds: 36000
      # A pod that is evicted is replaced, and resumes the run. A verdict is final.
      backoffLimit: 3
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {containerName: nightly, operator: In, values: [1, 2]}
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          nodeSelector:
            kubernetes.io/hostname: gpu-node-1
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            fsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: nightly
              image: hangdog-nightly:0.1.0
              args: ["/results/$(NODE)", "--node=$(NODE)", "--budget=8h"]
              env:
                - name: NODE
                  valueFrom:
                    fieldRef: {fieldPath: spec.nodeName}
              resources:
                requests: {cpu: "6", memory: 16Gi}
                limits: {nvidia.com/gpu: "4"}
              # The watchdog reads only its own children, which takes no capability.
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: results, mountPath: /results}
                - {name: shared-memory, mountPath: /dev/shm}
          volumes:
            - name: results
              persistentVolumeClaim: {claimName: hangdog-nightly}
            - name: shared-memory  # NCCL needs more than a container's 64 MB
              emptyDir: {medium: Memory, sizeLimit: 2Gi}
