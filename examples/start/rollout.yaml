# A small service under assay-verify. docs/start-here.md releases a faulty version of it, and then a good one.
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: hello
spec:
  replicas: 5
  selector:
    matchLabels: {app: hello}
  strategy:
    canary:
      analysis: {templates: [{templateName: assay-verify, clusterScope: true}]}
      steps: [{setWeight: 20}, {pause: {duration: 5m}}]
  template:
    metadata:
      labels: {app: hello}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: app
        image: busybox:1
        env:
        - {name: VERSION, value: v1}
        command:
        - sh
        - -c
        - |
          order=0
          while sleep 1; do
            order=$((order + 1))
            echo "level=info msg=\"served an order\" order=$order"
            if [ "$VERSION" = faulty ] && [ $order -ge 15 ]; then
              echo 'level=fatal msg="the price list is missing"'
              exit 1
            fi
          done
