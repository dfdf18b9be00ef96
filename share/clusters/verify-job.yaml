# Checks an image on every GPU of two nodes, and NCCL between them. Set the image, and the number of nodes in
# completions, parallelism and WORLD_SIZE. The pod of index 0 prints the one report:
#
#   kubectl apply -f verify-job.yaml
#   kubectl logs -f --tail=-1 -l job-name=envbuild-verify,batch.kubernetes.io/job-completion-index=0
apiVersion: v1
kind: Service
metadata:
  name: envbuild-verify
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: envbuild-verify
---
apiVersion: batch/v1
kind: Job
metadata:
  name: envbuild-verify
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  # Unlike backoffLimit, this lets the other pods finish, and report, when one fails.
  backoffLimitPerIndex: 0
  activeDeadlineSeconds: 1800
  template:
    spec:
      subdomain: envbuild-verify
      restartPolicy: Never
      containers:
        - name: verify
          image: registry.example.com/team/train:latest
          command: [envbuild-verify, --require-gpu]
          env:
            - name: WORLD_SIZE
              value: "2"
            - name: MASTER_ADDR
              value: envbuild-verify-0.envbuild-verify
            - name: ENVBUILD_NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          resources:
            limits:
              nvidia.com/gpu: 8
          securityContext:
            capabilities:
              add: [IPC_LOCK] # for InfiniBand
          volumeMounts:
            - name: shm
              mountPath: /dev/shm
      volumes:
        - name: shm
          emptyDir:
            medium: Memory
