# A user of secure-cluster.yaml. Its password and client settings go into the Secret shop-credentials.
apiVersion: klamm.dev/v1
kind: User
metadata:
  name: shop
spec:
  clusterRef:
    name: secure
  authentication: Scram         # or Certificate; also: passwordSecret, listener
  acls:
    - resource: Topic
      name: shop.
      pattern: Prefixed
      operations: [Create, Read, Write]
    - resource: Group
      name: shop
      operations: [Read]
  quotas:
    produce: 10Mi               # bytes a second on each broker; also: fetch
