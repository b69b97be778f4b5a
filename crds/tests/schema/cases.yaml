# Each case gives a spec (`new`), optionally the spec before the edit (`old`) and a `status`, and
# the words that the refusal must contain (`refused`). Without `refused`, the spec must be accepted.
KafkaCluster:
  - {new: {replicas: 1}}
  - {new: {replicas: 1}, name: 1st, refused: metadata.name}
  - {new: {replicas: 1}, name: a.b, refused: metadata.name}
  - {new: {replicas: 1}, name: a234567890123456789012345678901234567890}
  - {new: {replicas: 1}, name: a2345678901234567890123456789012345678901, refused: metadata.name}

  - {new: {replicas: 3, topicDefaults: {replicationFactor: 3, minInSyncReplicas: 3}}}
  - {new: {replicas: 2, topicDefaults: {replicationFactor: 3}}, refused: replicationFactor cannot be above replicas}
  - {new: {replicas: 3, topicDefaults: {replicationFactor: 2, minInSyncReplicas: 3}}, refused: minInSyncReplicas cannot be above}
  - {new: {replicas: 2, topicDefaults: {minInSyncReplicas: 2}}}
  - {new: {replicas: 1, topicDefaults: {minInSyncReplicas: 2}}, refused: minInSyncReplicas cannot be above}
  - {new: {replicas: 5, topicDefaults: {minInSyncReplicas: 4}}, refused: minInSyncReplicas cannot be above}

  - {new: {replicas: 1, rebalance: {throttle: 1Ki, auto: false}}}
  - {new: {replicas: 1, rebalance: {throttle: 5000000}}}
  - {new: {replicas: 1, rebalance: {throttle: 50m}}, refused: rebalance.throttle must be at least}
  - {new: {replicas: 1, rebalance: {throttle: 0}}, refused: rebalance.throttle must be at least}

  - {new: {replicas: 1, storage: {size: 10m}}, refused: storage.size must be at least}
  - {new: {replicas: 1, storage: {size: 10}}, refused: storage.size must be at least}
  - {old: {replicas: 1, storage: {size: 1Gi}}, new: {replicas: 1, storage: {size: 1024Mi}}}
  - {old: {replicas: 1, storage: {size: 1Gi}}, new: {replicas: 1, storage: {size: 5000000000}}}
  - {old: {replicas: 1, storage: {size: 1Gi}}, new: {replicas: 1}}
  - {old: {replicas: 1, storage: {size: 1Gi}}, new: {replicas: 1, storage: {size: 1G}}, refused: storage.size cannot be lowered}
  - {old: {replicas: 1, storage: {size: 5000000000}}, new: {replicas: 1, storage: {size: 1Gi}}, refused: storage.size cannot be lowered}
  - {old: {replicas: 1}, new: {replicas: 1, storage: {size: 1Gi}}, refused: storage.size cannot be lowered}
  - {old: {replicas: 1, storage: {size: 1Ti}}, new: {replicas: 1, storage: {}}, refused: storage.size cannot be lowered}
  - {old: {replicas: 1, storage: {size: 1Ti}}, new: {replicas: 1}, refused: storage.size cannot be lowered}

  - {old: {replicas: 1}, new: {replicas: 1, storage: {deleteClaims: true}}}
  - {old: {replicas: 1, storage: {className: a}}, new: {replicas: 2, storage: {className: a}}, status: {clusterId: x}}
  - {old: {replicas: 1, storage: {className: typo}}, new: {replicas: 1, storage: {className: a}}}
  - {old: {replicas: 1, storage: {className: typo}}, new: {replicas: 1}, status: {replicas: 1}}
  - {old: {replicas: 1, storage: {className: a}}, new: {replicas: 1, storage: {className: b}}, status: {clusterId: x}, refused: storage.className}
  - {old: {replicas: 1, storage: {className: a}}, new: {replicas: 1}, status: {clusterId: x}, refused: storage.className}
  - {old: {replicas: 1}, new: {replicas: 1, storage: {className: ""}}, status: {clusterId: x}, refused: storage.className}

  - {old: {replicas: 1}, new: {replicas: 1, rack: {topologyKey: topology.kubernetes.io/zone}}}
  - {old: {replicas: 1}, new: {replicas: 1, rack: {topologyKey: rack}}, refused: rack.topologyKey}
  - {old: {replicas: 1, rack: {topologyKey: rack}}, new: {replicas: 1}, refused: rack.topologyKey}

  - {new: {replicas: 1, config: {log.retention.hours: 72, auto.create.topics.enable: false}}}
  - {new: {replicas: 1, config: {node.id: 7}}, refused: node.id cannot be set}
  - {new: {replicas: 1, config: {listeners: "PLAINTEXT://:1"}}, refused: listeners cannot be set}
  - {new: {replicas: 1, config: {cluster.formation.enable: true}}, refused: cluster.formation.enable cannot be set}
  - {new: {replicas: 1, config: {min.insync.replicas: "1"}}, refused: use spec.topicDefaults.minInSyncReplicas}
  - {new: {replicas: 1, config: {super.users: "User:a"}}, refused: reserved for the operator}
  - {new: {replicas: 1, config: {ssl.keystore.location: /k}}, refused: reserved for the operator}
  - {new: {replicas: 1, config: {leader.replication.throttled.rate: 1}}, refused: belongs to replica moves}
  - {new: {replicas: 1, config: {replica.refill.throttled.rate: 1}}, refused: use spec.rebalance.throttle}

  - {new: {replicas: 1, pod: {labels: {team: a, app.kubernetes.io/part-of: b}, annotations: {a: b}, env: [{name: KLAMM_LOG}]}}}
  - {new: {replicas: 1, pod: {labels: {klamm.dev/zone: a}}}, refused: belong to the operator}
  - {new: {replicas: 1, pod: {labels: {app.kubernetes.io/component: a}}}, refused: belong to the operator}
  - {new: {replicas: 1, pod: {annotations: {klamm.dev/restart: a}}}, refused: belong to the operator}
  - {new: {replicas: 1, pod: {env: [{name: KAFKA_NODE_ID}]}}, refused: put settings in spec.config}
  - {new: {replicas: 1, pod: {env: [{name: POD_NAME}]}}, refused: put settings in spec.config}
  - {new: {replicas: 1, config: {sasl.jaas.config: x}}, refused: it is a secret}
  - {new: {replicas: 1, config: {ssl.principal.mapping.rules: DEFAULT}}, refused: reserved for the operator}

  - {new: {replicas: 1, resources: {requests: {cpu: 0.5, memory: 500M}, limits: {cpu: 500m, memory: 1000000000}}}}
  - {new: {replicas: 1, resources: {limits: {memory: 500m}}}, refused: memory must be at least 1Mi}

  - {new: {replicas: 1, listeners: [{name: internal, port: 9092}, {name: b, port: 9094, type: NodePort, authentication: None}]}}
  - {new: {replicas: 1, listeners: [{name: a, port: 9092, tls: true, authentication: Scram, allowPlain: true, alternativeNames: [a.b]}]}}
  - {new: {replicas: 1, listeners: [{name: operator, port: 9092}]}, refused: the names controller}
  - {new: {replicas: 1, listeners: [{name: a, port: 9093}]}, refused: the ports 9090}
  - {new: {replicas: 1, listeners: [{name: a, port: 9092}, {name: b, port: 9092}]}, refused: the same port}
  - {new: {replicas: 1, listeners: [{name: a, port: 9092, type: LoadBalancer, tls: true}]}, refused: must set authentication}
  - {new: {replicas: 1, listeners: [{name: a, port: 9092, authentication: Certificate}]}, refused: need tls}
  - {new: {replicas: 1, listeners: [{name: a, port: 9092, tls: false, certificateSecret: {name: s}}]}, refused: need tls}
  - {new: {replicas: 1, listeners: [{name: a, port: 9092, authentication: Scram, allowPlain: true}]}, refused: allowPlain needs}
  - {new: {replicas: 1, listeners: [{name: a, port: 9092, tls: true, certificateSecret: {name: s}, alternativeNames: [a]}]}, refused: cannot be added}
  - {new: {replicas: 1, listeners: [{name: a, port: 9092, service: {annotations: {a: b}}}]}, refused: service needs the type}
  - {new: {replicas: 1, listeners: [{name: a, port: 9092, type: NodePort, authentication: None, service: {loadBalancerSourceRanges: [10.0.0.0/8]}}]}, refused: need the type LoadBalancer}
  - {new: {replicas: 1, listeners: [{name: a, port: 9092, allowFrom: [{podSelector: {}}]}]}, refused: needs networkPolicy.enabled}
  - {new: {replicas: 1, listeners: [{name: a, port: 9092, allowFrom: [{podSelector: {}}]}], networkPolicy: {enabled: true}}}
  - {new: {replicas: 1, networkPolicy: {metricsFrom: [{podSelector: {}}]}}, refused: metricsFrom needs enabled}
  - {new: {replicas: 1, authorization: {enabled: true, superUsers: [admin]}}}
  - {new: {replicas: 1, authorization: {superUsers: [admin]}}, refused: superUsers needs enabled}
  - {new: {replicas: 1, certificates: {validity: 1h, authorityValidity: 8760h, clientGrace: 0s}}}
  - {new: {replicas: 1, certificates: {validity: 12m}}, refused: validity must be at least 1h}

User:
  - {new: {clusterRef: {name: main}, passwordSecret: {name: s}, quotas: {produce: 50M, fetch: 50000000}}}
  - {new: {clusterRef: {name: main}, quotas: {fetch: 50m}}, refused: quotas.fetch must be at least}
  - {new: {clusterRef: {name: main}, userName: ANONYMOUS}, refused: cannot be ANONYMOUS}
  - {new: {clusterRef: {name: main}, authentication: Certificate, passwordSecret: {name: s}}, refused: passwordSecret needs}
  - {old: {clusterRef: {name: main}}, new: {clusterRef: {name: main}, userName: other}, refused: userName cannot be changed}
  - {old: {clusterRef: {name: main}}, new: {clusterRef: {name: main, namespace: a}}, refused: clusterRef.namespace cannot be}
  - {new: {clusterRef: {name: main}, acls: [{resource: Cluster, operations: [Describe]}, {resource: Topic, name: "*", operations: [Read]}]}}
  - {new: {clusterRef: {name: main}, acls: [{resource: Topic, operations: [Read]}]}, refused: an ACL needs a name}
  - {new: {clusterRef: {name: main}, acls: [{resource: Cluster, name: main, operations: [Alter]}]}, refused: takes no name}
  - {new: {clusterRef: {name: main}, acls: [{resource: Topic, name: "orders*", operations: [Read]}]}, refused: for a prefix}
  - {new: {clusterRef: {name: main}, acls: [{resource: Topic, name: "*", pattern: Prefixed, operations: [Read]}]}, refused: for a prefix}

Topic:
  - {new: {clusterRef: {name: main}}}
  - {new: {clusterRef: {name: main}, minInSyncReplicas: 2}}
  - {new: {clusterRef: {name: main}, replicationFactor: 2, minInSyncReplicas: 2}}
  - {new: {clusterRef: {name: main}, replicationFactor: 2, minInSyncReplicas: 3}, refused: minInSyncReplicas cannot be above}
  - {new: {clusterRef: {name: main}, topicName: _Orders.v1}}
  - {new: {clusterRef: {name: main}, topicName: __consumer_offsets}, refused: topicName cannot be}
  - {new: {clusterRef: {name: main}, topicName: ".."}, refused: topicName cannot be}
  - {new: {clusterRef: {name: main}, config: {min.insync.replicas: 2}}, refused: use spec.minInSyncReplicas}
  - {new: {clusterRef: {name: main}, config: {leader.replication.throttled.replicas: "*"}}, refused: belongs to replica moves}

  - {old: {clusterRef: {name: main}}, new: {clusterRef: {name: main}, partitions: 3}}
  - {old: {clusterRef: {name: main}, partitions: 3}, new: {clusterRef: {name: main}, partitions: 6}}
  - {old: {clusterRef: {name: main}, partitions: 3}, new: {clusterRef: {name: main}, partitions: 2}, refused: partitions cannot be lowered}
  - {old: {clusterRef: {name: main}, partitions: 3}, new: {clusterRef: {name: main}}, refused: partitions cannot be lowered or removed}

  - {old: {clusterRef: {name: main}}, new: {clusterRef: {name: other}}, refused: clusterRef.name cannot be changed}
  - {old: {clusterRef: {name: main, namespace: a}}, new: {clusterRef: {name: main, namespace: a}}}
  - {old: {clusterRef: {name: main, namespace: a}}, new: {clusterRef: {name: main, namespace: b}}, refused: clusterRef.namespace cannot be}
  - {old: {clusterRef: {name: main, namespace: a}}, new: {clusterRef: {name: main}}, refused: clusterRef.namespace cannot be}
  - {old: {clusterRef: {name: main}}, new: {clusterRef: {name: main, namespace: a}}, refused: clusterRef.namespace cannot be}
  - {old: {clusterRef: {name: main}}, new: {clusterRef: {name: main}, topicName: example}}
  - {old: {clusterRef: {name: main}}, new: {clusterRef: {name: main}, topicName: other}, refused: topicName cannot be changed}
  - {old: {clusterRef: {name: main}, topicName: other}, new: {clusterRef: {name: main}}, refused: topicName cannot be changed}

ConsumerGroup:
  - {old: {clusterRef: {name: main}}, new: {clusterRef: {name: main}, groupId: example, topics: [a]}}
  - {old: {clusterRef: {name: main}}, new: {clusterRef: {name: other}}, refused: clusterRef.name cannot be changed}
  - {old: {clusterRef: {name: main, namespace: a}}, new: {clusterRef: {name: main, namespace: a}}}
  - {old: {clusterRef: {name: main, namespace: a}}, new: {clusterRef: {name: main, namespace: b}}, refused: clusterRef.namespace cannot be}
  - {old: {clusterRef: {name: main, namespace: a}}, new: {clusterRef: {name: main}}, refused: clusterRef.namespace cannot be}
  - {old: {clusterRef: {name: main}}, new: {clusterRef: {name: main, namespace: a}}, refused: clusterRef.namespace cannot be}
  - {old: {clusterRef: {name: main}}, new: {clusterRef: {name: main}, groupId: other}, refused: groupId cannot be changed}
  - {old: {clusterRef: {name: main}, groupId: other}, new: {clusterRef: {name: main}}, refused: groupId cannot be changed}

  - {name: a.b, new: {clusterRef: {name: main}}}
  - {name: a.b, new: {clusterRef: {name: main}, workload: {template: {spec: {}}}}, refused: at most 52 characters and no dot}
  - {name: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa, new: {clusterRef: {name: main}, workload: {template: {spec: {}}}}}
  - {name: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa, new: {clusterRef: {name: main}, workload: {template: {spec: {}}}}, refused: at most 52 characters}
  - {new: {clusterRef: {name: main}, workload: {sessionTimeout: 1m30s, autoscale: {maxReplicas: 1, targetLag: 5s, cooldown: 1h}, template: {spec: {}}}}}
  - {new: {clusterRef: {name: main}, workload: {sessionTimeout: 60ms, template: {spec: {}}}}, refused: sessionTimeout must be from 1s to 24h}
  - {new: {clusterRef: {name: main}, workload: {autoscale: {maxReplicas: 2, targetLag: 0s}, template: {spec: {}}}}, refused: targetLag must be}
  - {new: {clusterRef: {name: main}, workload: {autoscale: {minReplicas: 3, maxReplicas: 2}, template: {spec: {}}}}, refused: minReplicas cannot be above}

  - {new: {clusterRef: {name: main}, offsetReset: {id: a, to: Earliest, topics: [t]}}}
  - {new: {clusterRef: {name: main}, offsetReset: {id: a, to: Time, time: "2026-01-01T00:00:00Z"}}}
  - {new: {clusterRef: {name: main}, offsetReset: {id: a, to: Offsets, offsets: [{topic: t, partition: 0, offset: 1}]}}}
  - {new: {clusterRef: {name: main}, offsetReset: {id: a, to: Time}}, refused: time is needed}
  - {new: {clusterRef: {name: main}, offsetReset: {id: a, to: Latest, time: "2026-01-01T00:00:00Z"}}, refused: time is needed}
  - {new: {clusterRef: {name: main}, offsetReset: {id: a, to: Offsets}}, refused: offsets is needed}
  - {new: {clusterRef: {name: main}, offsetReset: {id: a, to: Earliest, offsets: [{topic: t, partition: 0, offset: 1}]}}, refused: offsets is needed}
  - {new: {clusterRef: {name: main}, offsetReset: {id: a, to: Offsets, topics: [t], offsets: [{topic: t, partition: 0, offset: 1}]}}, refused: topics cannot be combined}
