# One run as a DaskJob of the Dask operator, which removes the cluster when the job ends.
# Set the image, the bucket and the size, and put AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and
# AWS_REGION in the Secret fimdist-s3.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: fimdist
spec:
  job:
    spec:
      # Kubernetes would restart a failed pod without end, and the operator removes the workers
      # only when the pod has ended. So the driver tries again itself, and each attempt resumes.
      restartPolicy: Never
      activeDeadlineSeconds: 86400 # For a run whose workers never start.
      containers:
        - name: driver
          image: &image registry.example.com/fimdist:0.1.0
          command:
            - sh
            - -c
            - |
              for pause in 0 30 120; do
                sleep $pause
                fimdist "$@" && exit 0
                status=$?
                [ $status -eq 2 ] && break # The call or the input is wrong.
              done
              exit $status
            - driver
          args:
            - mine
            - s3://shop/baskets
            - --min-support=0.1%
            - --out=s3://shop/itemsets
            - --scheduler=$(DASK_SCHEDULER_ADDRESS)
            - --json
          envFrom: &credentials
            - secretRef:
                name: fimdist-s3
  cluster:
    spec:
      worker:
        replicas: 8
        spec:
          containers:
            - name: worker
              image: *image
              args: [dask, worker, --name=$(DASK_WORKER_NAME), --nthreads=4, --memory-limit=8GiB]
              envFrom: *credentials
              resources:
                requests: { cpu: "4", memory: 8Gi }
                limits: { memory: 8Gi }
      scheduler:
        spec:
          containers:
            - name: scheduler
              image: *image
              args: [dask, scheduler]
              ports:
                - { name: tcp-comm, containerPort: 8786, protocol: TCP }
                - { name: http-dashboard, containerPort: 8787, protocol: TCP }
              readinessProbe:
                httpGet: { port: http-dashboard, path: /health }
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: fimdist
            dask.org/component: scheduler
          ports:
            - { name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP }
            - { name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP }
---
# Whoever reaches Dask can run code with the bucket's credentials. Admit only this job's pods
# and the operator, here in the namespace dask-operator.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fimdist
spec:
  podSelector: &pods
    matchLabels:
      dask.org/cluster-name: fimdist
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *pods
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: dask-operator
          podSelector:
            matchLabels:
              app.kubernetes.io/name: dask-kubernetes-operator
