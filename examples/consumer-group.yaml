# Shows the state, members and lag of the group "billing", wherever its consumers run.
apiVersion: klamm.dev/v1
kind: ConsumerGroup
metadata:
  name: billing
spec:
  clusterRef:
    name: main
  topics: [payments]            # also: groupId
