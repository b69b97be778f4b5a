{{- /* Generated from the types in crds/src by `cargo run -p klamm-crds`. */}}
{{- if include "klamm.managesCrd" (list . "consumergroups.klamm.dev") }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: consumergroups.klamm.dev
spec:
  group: klamm.dev
  names:
    categories:
    - klamm
    kind: ConsumerGroup
    plural: consumergroups
    singular: consumergroup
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
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.replicas
      name: Pods
      type: integer
    - jsonPath: .status.memberCount
      name: Members
      type: integer
    - jsonPath: .status.lag
      name: Lag
      type: integer
    - jsonPath: .status.oldestUnreadTime
      name: Behind
      type: date
    - jsonPath: .status.verdict
      name: Verdict
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.skewPercent
      name: Skew
      priority: 1
      type: integer
    - jsonPath: .status.expectedLossTime
      name: Loss
      priority: 1
      type: string
    - jsonPath: .status.groupId
      name: Group
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A Kafka consumer group. It shows the group's members and lag, and can run, scale and replay its consumers.
        properties:
          spec:
            description: The group to observe, and the consumers to run in it.
            properties:
              clusterRef:
                description: The KafkaCluster that the group reads from. It cannot be changed.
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
              config:
                description: The group's settings in the brokers, under Kafka's names, such as `consumer.heartbeat.interval.ms`. If this field is there, even empty, changes made in Kafka directly are undone.
                maxProperties: 256
                type: object
                x-kubernetes-preserve-unknown-fields: true
              deletionPolicy:
                description: 'What deleting this resource does to the group''s offsets: Retain (the default) or Delete.'
                enum:
                - Retain
                - Delete
                type: string
              groupId:
                description: The consumers' `group.id`. Defaults to the name of this resource. It cannot be changed.
                maxLength: 1024
                minLength: 1
                type: string
              offsetReset:
                description: Moves the group's offsets, once for each id. The workload is stopped for it.
                properties:
                  id:
                    description: Names this reset. The brokers remember it, and never run it again for this group.
                    maxLength: 255
                    minLength: 1
                    pattern: ^[ -~]+$
                    type: string
                  offsets:
                    description: The next offset to read in each of these partitions. Others stay as they are.
                    items:
                      properties:
                        offset:
                          description: The offset of the next record to read.
                          format: int64
                          minimum: 0.0
                          type: integer
                        partition:
                          description: The index of the partition.
                          format: int32
                          minimum: 0.0
                          type: integer
                        topic:
                          description: The name of the topic in Kafka.
                          maxLength: 249
                          minLength: 1
                          pattern: ^[a-zA-Z0-9._-]+$
                          type: string
                      required:
                      - offset
                      - partition
                      - topic
                      type: object
                    maxItems: 1000
                    minItems: 1
                    type: array
                    x-kubernetes-list-map-keys:
                    - topic
                    - partition
                    x-kubernetes-list-type: map
                  time:
                    description: Each partition goes to its first record at or after this time, or else to its end.
                    format: date-time
                    type: string
                  to:
                    description: Earliest, Latest, Time (with `time`) or Offsets (with `offsets`).
                    enum:
                    - Earliest
                    - Latest
                    - Time
                    - Offsets
                    type: string
                  topics:
                    description: The topics to reset. Defaults to `spec.topics` and all that the group has offsets in.
                    items:
                      maxLength: 249
                      minLength: 1
                      pattern: ^[a-zA-Z0-9._-]+$
                      type: string
                    maxItems: 1000
                    type: array
                    x-kubernetes-list-type: set
                required:
                - id
                - to
                type: object
                x-kubernetes-validations:
                - message: 'time is needed with to: Time, and refused otherwise'
                  rule: has(self.time) == (self.to == 'Time')
                - message: 'offsets is needed with to: Offsets, and refused otherwise'
                  rule: has(self.offsets) == (self.to == 'Offsets')
                - message: 'topics cannot be combined with to: Offsets'
                  rule: self.to != 'Offsets' || !has(self.topics) || size(self.topics) == 0
              topics:
                description: The Kafka topics that the group should read. They must exist, and their lag counts even before the group has started. Topics that it subscribes to or has offsets for count anyway.
                items:
                  maxLength: 249
                  minLength: 1
                  pattern: ^[a-zA-Z0-9._-]+$
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: set
              workload:
                description: The consumers to run, as static members. Without it, the group runs elsewhere.
                properties:
                  autoscale:
                    description: Lets the lag decide the number of pods. The count in force is `status.replicas`.
                    properties:
                      cooldown:
                        description: How long the lag must stay within half of `targetLag` before pods are taken away. Defaults to 5m.
                        maxLength: 24
                        pattern: ^([0-9]{1,6}(ms|s|m|h)){1,3}$
                        type: string
                        x-kubernetes-validations:
                        - message: cooldown must be from 1s to 24h
                          rule: duration(self) >= duration('1s') && duration(self) <= duration('24h')
                      maxReplicas:
                        description: The most pods. There are also never more members than partitions.
                        format: int32
                        maximum: 1000.0
                        minimum: 1.0
                        type: integer
                      minReplicas:
                        description: The fewest pods. Defaults to 1.
                        format: int32
                        maximum: 1000.0
                        minimum: 1.0
                        type: integer
                      targetLag:
                        description: Pods are added while the oldest unread record is older than this. Defaults to 30s.
                        maxLength: 24
                        pattern: ^([0-9]{1,6}(ms|s|m|h)){1,3}$
                        type: string
                        x-kubernetes-validations:
                        - message: targetLag must be from 1s to 24h
                          rule: duration(self) >= duration('1s') && duration(self) <= duration('24h')
                    required:
                    - maxReplicas
                    type: object
                    x-kubernetes-validations:
                    - message: minReplicas cannot be above maxReplicas
                      rule: '(has(self.minReplicas) ? self.minReplicas : 1) <= self.maxReplicas'
                  protocol:
                    description: 'The group protocol: Classic (the default) or Consumer (KIP-848). An edit rolls the pods.'
                    enum:
                    - Classic
                    - Consumer
                    type: string
                  replicas:
                    default: 1
                    description: The number of pods. Defaults to 1. `kubectl scale` sets it too. With `autoscale`, an edit sets the count once, and 0 stops the consumers.
                    format: int32
                    maximum: 1000.0
                    minimum: 0.0
                    type: integer
                  sessionTimeout:
                    description: How long the group keeps a silent member's partitions, and so how long a restart may take. Defaults to 60s. Under Consumer it becomes the group's consumer.session.timeout.ms.
                    maxLength: 24
                    pattern: ^([0-9]{1,6}(ms|s|m|h)){1,3}$
                    type: string
                    x-kubernetes-validations:
                    - message: sessionTimeout must be from 1s to 24h
                      rule: duration(self) >= duration('1s') && duration(self) <= duration('24h')
                  template:
                    description: The pods, as in a StatefulSet. Their containers get KAFKA_* variables and a properties file. An edit restarts one pod at a time.
                    properties:
                      metadata:
                        description: The pods' labels and annotations.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      spec:
                        description: See `kubectl explain pod.spec`. The operator checks it, and reports faults in Ready.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - spec
                    type: object
                  user:
                    description: A User in this namespace, for the same cluster. The pods get its Secret mounted, connect to its listener, and roll when its credentials change.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - template
                type: object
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
          status:
            description: The group as the operator last saw it.
            properties:
              conditions:
                description: 'Ready: the spec is in force, every pod has joined, and the figures here are current. Stalled, Skewed, IdleMembers and RetentionAtRisk are warnings when True.'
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
              expectedLossTime:
                description: When retention may delete an unread record, if the group reads no further. It is in the past if that is happening. Left out if no such time is in sight.
                format: date-time
                type: string
              generation:
                description: Kafka's generation of the group, or its epoch. Each rebalance raises it.
                format: int32
                type: integer
              groupId:
                description: The id of the group in Kafka.
                type: string
              lag:
                description: The number of offsets between the group's commits and the ends of its topics. A partition with no commit counts in full. Left out only while it is unknown.
                format: int64
                type: integer
              lastUpdateTime:
                description: When this status last changed.
                format: date-time
                type: string
              lostRecords:
                description: The number of offsets after the group's commits that were deleted unread, if there are any.
                format: int64
                type: integer
              managedSettings:
                description: The group's settings that this resource has set. They are removed when it drops them.
                items:
                  type: string
                type: array
              memberCount:
                description: The number of members.
                format: int32
                type: integer
              members:
                description: The first 100 members.
                items:
                  properties:
                    clientId:
                      description: Its `client.id`.
                      type: string
                    id:
                      description: The member id. A static member gets a new one with each restart.
                      type: string
                    instanceId:
                      description: Its `group.instance.id`, if it is static.
                      type: string
                    partitionCount:
                      description: The number of its partitions.
                      format: int32
                      type: integer
                    partitions:
                      description: Its partitions, as topic-index. The members list at most 500 between them.
                      items:
                        type: string
                      type: array
                    pod:
                      description: The workload's pod that it runs in.
                      type: string
                    rack:
                      description: Its `client.rack`.
                      type: string
                  required:
                  - clientId
                  - id
                  - partitionCount
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                type: integer
              offsetReset:
                description: The reset in the spec, or else the last one that was done.
                properties:
                  id:
                    description: The id of the reset that this describes.
                    type: string
                  message:
                    description: What `previousOffsets` lacks, if anything.
                    type: string
                  phase:
                    description: Waiting (see Ready), Stopping (the workload) or Done.
                    enum:
                    - Waiting
                    - Stopping
                    - Done
                    type: string
                  previousOffsets:
                    description: The commits from before, up to 1000. A new reset to these `offsets` undoes this one.
                    items:
                      properties:
                        offset:
                          description: The offset of the next record to read.
                          format: int64
                          minimum: 0.0
                          type: integer
                        partition:
                          description: The index of the partition.
                          format: int32
                          minimum: 0.0
                          type: integer
                        topic:
                          description: The name of the topic in Kafka.
                          maxLength: 249
                          minLength: 1
                          pattern: ^[a-zA-Z0-9._-]+$
                          type: string
                      required:
                      - offset
                      - partition
                      - topic
                      type: object
                    type: array
                  time:
                    description: When the offsets were moved.
                    format: date-time
                    type: string
                required:
                - id
                - phase
                type: object
              oldestUnreadTime:
                description: When the oldest unread record was written. The time since then is the lag in seconds.
                format: date-time
                type: string
              protocol:
                description: 'The protocol that the group speaks: Classic or Consumer.'
                enum:
                - Classic
                - Consumer
                type: string
              readyReplicas:
                description: The number of pods that are ready and have joined the group.
                format: int32
                type: integer
              replicas:
                description: The number of pods that the workload is scaled to, by the spec or by the autoscaler.
                format: int32
                type: integer
              roll:
                description: The roll that is under way, if any.
                properties:
                  pod:
                    description: The pod that the roll waits for, or that restarts next.
                    type: string
                  podsLeft:
                    description: The pods that still have an earlier template.
                    format: int32
                    type: integer
                  waitingFor:
                    description: What has to happen before the roll goes on.
                    type: string
                required:
                - podsLeft
                - waitingFor
                type: object
              selector:
                description: The label selector of the workload's pods.
                type: string
              skewPercent:
                description: The skew of the topic with the most lag.
                format: int32
                type: integer
              state:
                description: Kafka's state of the group, such as Stable, PreparingRebalance or Empty. Absent means that the group has neither members nor offsets.
                type: string
              topics:
                description: The lag for each topic, largest first, for at most 50 topics.
                items:
                  properties:
                    lag:
                      description: The group's lag on this topic.
                      format: int64
                      type: integer
                    name:
                      description: The name of the topic in Kafka.
                      type: string
                    skewPercent:
                      description: From 0 if all its partitions lag alike, to 100 if only one lags.
                      format: int32
                      type: integer
                    verdict:
                      description: The worst verdict among its partitions.
                      type: string
                  required:
                  - lag
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              verdict:
                description: 'Ok, FallingBehind, Stalled, Stopped, Rewound or Unknown: the worst of the partitions''.'
                type: string
            type: object
        required:
        - spec
        title: ConsumerGroup
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.groupId
          message: groupId cannot be changed
          rule: '(has(self.spec.groupId) ? self.spec.groupId : self.metadata.name) == (has(oldSelf.spec.groupId) ? oldSelf.spec.groupId : oldSelf.metadata.name)'
        - message: with a workload, metadata.name has at most 52 characters and no dot; set spec.groupId
          rule: '!has(self.spec.workload) || (size(self.metadata.name) <= 52 && !self.metadata.name.contains(''.''))'
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.workload.replicas
        statusReplicasPath: .status.replicas
      status: {}
{{- end }}
