# Generated from the types in crds/src by `cargo run -p klamm-crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: users.klamm.dev
spec:
  group: klamm.dev
  names:
    categories:
    - klamm
    kind: User
    plural: users
    shortNames:
    - kafkauser
    singular: user
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.clusterRef.name
      name: Cluster
      type: string
    - jsonPath: .status.userName
      name: User
      type: string
    - jsonPath: .status.secretName
      name: Secret
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A Kafka user, with its credentials in a Secret, its ACLs and its quotas.
        properties:
          spec:
            description: The user that you want.
            properties:
              acls:
                description: What the user may do. The cluster must have authorization enabled. Other ACLs for this user are removed.
                items:
                  properties:
                    host:
                      description: The one IP address that the rule is for. Defaults to all.
                      maxLength: 45
                      minLength: 1
                      type: string
                    name:
                      description: The name in Kafka, or "*" for all. The cluster has none.
                      maxLength: 255
                      minLength: 1
                      type: string
                    operations:
                      description: What the rule is about. Read, Write, Delete and Alter imply Describe.
                      items:
                        enum:
                        - All
                        - Read
                        - Write
                        - Create
                        - Delete
                        - Alter
                        - Describe
                        - ClusterAction
                        - DescribeConfigs
                        - AlterConfigs
                        - IdempotentWrite
                        type: string
                      maxItems: 11
                      minItems: 1
                      type: array
                    pattern:
                      description: Literal (the default), or Prefixed for every name that begins so.
                      enum:
                      - Literal
                      - Prefixed
                      type: string
                    permission:
                      description: Allow (the default) or Deny, which wins.
                      enum:
                      - Allow
                      - Deny
                      type: string
                    resource:
                      description: Topic, Group, TransactionalId or Cluster.
                      enum:
                      - Topic
                      - Group
                      - TransactionalId
                      - Cluster
                      type: string
                  required:
                  - operations
                  - resource
                  type: object
                  x-kubernetes-validations:
                  - message: an ACL needs a name, except for the Cluster, which takes no name and no pattern
                    rule: 'self.resource == ''Cluster'' ? !has(self.name) && !has(self.pattern) : has(self.name)'
                  - fieldPath: .name
                    message: 'name can be * alone; for a prefix, leave the * out and set pattern: Prefixed'
                    rule: '!has(self.name) || !self.name.endsWith(''*'') || (self.name == ''*'' && (has(self.pattern) ? self.pattern : ''Literal'') == ''Literal'')'
                maxItems: 256
                type: array
              authentication:
                description: Scram (the default) for a password, or Certificate.
                enum:
                - Scram
                - Certificate
                type: string
              clusterRef:
                description: The KafkaCluster that the user is for. It cannot be changed.
                properties:
                  name:
                    description: The name of the KafkaCluster.
                    maxLength: 40
                    minLength: 1
                    pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  namespace:
                    description: The namespace of the KafkaCluster. Defaults to that of this resource. A cluster in another namespace must list this one in its `allowedNamespaces`.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              deletionPolicy:
                description: 'What deleting this resource does to the password, ACLs and quotas in Kafka: Delete (the default) or Retain.'
                enum:
                - Retain
                - Delete
                type: string
              listener:
                description: The listener that the settings in the user's Secret are for. Defaults to the first that has this authentication, and to an Internal one before any other.
                maxLength: 12
                minLength: 1
                pattern: ^[a-z][a-z0-9]*$
                type: string
              passwordSecret:
                description: A password of your own, in a Secret of this namespace. If left out, the operator makes one.
                properties:
                  key:
                    description: The key in it. Defaults to "password".
                    maxLength: 253
                    minLength: 1
                    type: string
                  name:
                    description: The name of the Secret.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              quotas:
                description: Limits on the user's traffic. Changes made in Kafka directly are undone.
                properties:
                  fetch:
                    description: The bytes a second that it may read from each broker.
                    maxLength: 32
                    minimum: 0.0
                    pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                  produce:
                    description: The bytes a second that the user may write to each broker, such as 10Mi.
                    maxLength: 32
                    minimum: 0.0
                    pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                type: object
                x-kubernetes-validations:
                - fieldPath: .produce
                  message: quotas.produce must be at least 1Ki (bytes a second); check its unit
                  rule: '!has(self.produce) || !quantity(string(self.produce)).isLessThan(quantity(''1Ki''))'
                - fieldPath: .fetch
                  message: quotas.fetch must be at least 1Ki (bytes a second); check its unit
                  rule: '!has(self.fetch) || !quantity(string(self.fetch)).isLessThan(quantity(''1Ki''))'
              userName:
                description: The user's name in Kafka. Defaults to the name of this resource. If the cluster is in another namespace, this namespace and a dot go before it. It cannot be changed.
                maxLength: 64
                minLength: 1
                pattern: ^[a-zA-Z0-9][a-zA-Z0-9._@-]*$
                type: string
            required:
            - clusterRef
            type: object
            x-kubernetes-validations:
            - fieldPath: .clusterRef.name
              message: clusterRef.name cannot be changed
              rule: self.clusterRef.name == oldSelf.clusterRef.name
            - fieldPath: .clusterRef.namespace
              message: clusterRef.namespace cannot be changed, added or removed
              rule: '(has(self.clusterRef) && has(self.clusterRef.__namespace__) ? self.clusterRef.__namespace__ : '''') == (has(oldSelf.clusterRef) && has(oldSelf.clusterRef.__namespace__) ? oldSelf.clusterRef.__namespace__ : '''')'
            - fieldPath: .userName
              message: userName cannot be ANONYMOUS, which stands for clients that do not authenticate
              rule: '!has(self.userName) || self.userName != ''ANONYMOUS'''
            - fieldPath: .passwordSecret
              message: 'passwordSecret needs authentication: Scram'
              rule: '!has(self.passwordSecret) || (has(self.authentication) ? self.authentication : ''Scram'') == ''Scram'''
          status:
            description: The user as the operator last saw it.
            properties:
              bootstrapServers:
                description: The address of the listener that the Secret's settings are for.
                type: string
              conditions:
                description: 'Ready: the credentials in the Secret work, and the ACLs and quotas are as specified.'
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed. If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              expiryTime:
                description: When the user's certificate expires, if it has one.
                format: date-time
                type: string
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                type: integer
              secretName:
                description: The Secret in this namespace that holds the credentials.
                type: string
              secretRevision:
                description: A random value that changes whenever the Secret does, once the brokers accept what is in it.
                type: string
              userName:
                description: The name in Kafka, once this resource manages that user. Its principal is User:NAME.
                type: string
            type: object
        required:
        - spec
        title: User
        type: object
        x-kubernetes-validations:
        - message: metadata.name has at most 64 characters
          rule: size(self.metadata.name) <= 64
        - fieldPath: .spec.userName
          message: userName cannot be changed
          rule: '(has(self.spec.userName) ? self.spec.userName : self.metadata.name) == (has(oldSelf.spec.userName) ? oldSelf.spec.userName : oldSelf.metadata.name)'
    served: true
    storage: true
    subresources:
      status: {}
