# Run for each upgrade, once the old replicas have stopped. New ones would migrate too, but this has no time limit.
apiVersion: batch/v1
kind: Job
metadata:
  name: comfy-app-registry-migrate
spec:
  backoffLimit: 2
  ttlSecondsAfterFinished: 300
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: migrate
          image: comfy-app-registry:TAG
          args: [admin, migrate]
          envFrom:
            - secretRef: {name: comfy-app-registry}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
