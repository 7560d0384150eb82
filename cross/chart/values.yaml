# docs/cluster.md explains these, and examples/farm.yaml uses most of them.

image:
  repository: tilewatch
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Each group is one pod with its own journal. It can also set any key of `defaults`.
groups:
  - name: demo
    # TOML as in the manual: its cameras, and any outputs of its own.
    config: |
      [[camera]]
      name = "ball"
      source = "videotestsrc is-live=true pattern=ball"

# TOML tables that every group gets, such as [mqtt] and [[alert]].
sharedConfig: ""

defaults:
  # The name in MQTT topics, metrics and Home Assistant. By default, RELEASE-GROUP.
  node: ""
  # Keys outside any table, and those of [journal] and [http], which the chart has begun.
  # For example: { latitude: 52.5, journal.clips: true, journal.max_size: 8GB }
  keys: {}
  # Files beside the config, for `password_file` and its like. For example: { gate-password: secret }
  secrets: {}
  # The names of your own Secrets, whose keys become such files.
  existingSecrets: []
  # The environment. Unlike a file, a change here restarts the pod. For example: { TZ: Europe/Berlin }
  env: {}
  # k3s makes this class where it finds NVIDIA's container runtime. Use "" for a node without a GPU.
  runtimeClassName: nvidia
  # Debian's and Ubuntu's `video`. Add the node's `render` group if its GPU devices belong to that.
  supplementalGroups: [44]
  nodeSelector: {}
  affinity: {}
  tolerations: []
  resources: {}
  storage:
    size: 10Gi
    # By default, the cluster's.
    className: ""

# Opens the page, the API and the metrics. Without one, a pod answers only its probes.
token:
  value: ""
  # In place of `value`: a Secret with the key `token`.
  existingSecret: ""

service:
  type: ClusterIP

# It needs the Prometheus Operator. If you give no token, the chart makes one for it.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
