# Runs three consumers in the group "billing", and shows its members and lag.
apiVersion: klamm.dev/v1
kind: ConsumerGroup
metadata:
  name: billing
spec:
  clusterRef:
    name: main
  topics: [payments]            # also: groupId
  # With no workload, the resource observes a group that runs elsewhere.
  workload:
    replicas: 3                 # also the scale subresource
    sessionTimeout: 60s
    # user: billing             # a User, whose credentials the pods get
    # autoscale: {minReplicas: 1, maxReplicas: 6, targetLag: 30s}
    template:
      spec:
        securityContext:
          runAsNonRoot: true
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: app
            image: localhost/klamm-broker:dev
            # KAFKA_BOOTSTRAP_SERVERS, KAFKA_GROUP_ID, KAFKA_GROUP_INSTANCE_ID, KAFKA_CLIENT_RACK,
            # KAFKA_SESSION_TIMEOUT_MS and KAFKA_TOPICS are set by the operator.
            command: [klamm, consume]
            securityContext:
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
  # offsetReset: {id: replay-1, to: Earliest}     # runs once for each id
