# Generated from the Helm chart by `make generate`. Change it with kustomize, not here.
---
# Source: keda-backlog-exporter/templates/servicemonitor.yaml
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: "keda-backlog-exporter"
  namespace: "keda-backlog"
  labels:
    app.kubernetes.io/instance: keda-backlog-exporter
    app.kubernetes.io/name: keda-backlog-exporter
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: "keda-backlog-exporter"
      app.kubernetes.io/instance: "keda-backlog-exporter"
  endpoints:
    - port: http
      interval: 30s
      scheme: http
      scrapeTimeout: 10s

---
# Source: keda-backlog-exporter/templates/prometheusrule.yaml
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: "keda-backlog-exporter"
  namespace: "keda-backlog"
  labels:
    app.kubernetes.io/instance: keda-backlog-exporter
    app.kubernetes.io/name: keda-backlog-exporter
spec:
  groups:
    - interval: 30s
      name: keda-backlog
      rules:
      - expr: |-
          max by (cluster, namespace, source) (keda_backlog_source_up{source!="cloudwatch"}) == 0
          and on (cluster, namespace, source)
          last_over_time(keda_backlog_source_last_success_timestamp_seconds[1d])
        record: source:keda_backlog_lost:info
      - expr: |-
          topk by (cluster, workload_namespace, workload_kind, workload) (1, group by (cluster, workload_namespace, workload_kind, workload, team) (label_replace(keda_backlog_workload_info, "team", "$1", "exported_team", "(.+)")))
          or on (cluster, workload_namespace, workload_kind, workload)
          (
            workload:keda_backlog_owner:info
            and on (cluster, workload_namespace, workload_kind, workload)
            (
              last_over_time(keda_backlog_workload_info[1h])
              unless on (cluster, namespace)
              (
                min by (cluster, namespace) (max by (cluster, namespace, source) (keda_backlog_source_up{source=~"kubernetes|container_apps"})) == 1
                unless on (cluster, namespace)
                (
                  keda_backlog_source_blind_namespaces
                  unless on (cluster, namespace, source)
                  (
                    keda_backlog_source_up == 1
                    unless
                    keda_backlog_source_blind_namespaces
                  )
                )
              )
            )
          )
        record: workload:keda_backlog_owner:info
      - expr: |-
          workload:keda_backlog_owner:info
          unless on (cluster, workload_namespace, workload_kind, workload)
          (
            (
              keda_backlog_verdict{reason!~"trigger_failing|scaler_stopped"}
              unless ignoring (reason)
              keda_backlog_warming_up
            )
            unless
            (
              keda_backlog_verdict{reason="unknown"}
              and on (cluster, namespace)
              (
                source:keda_backlog_lost:info
                or on (cluster, namespace)
                (
                  keda_backlog_source_blind_namespaces
                  unless on (cluster, namespace, source)
                  (
                    keda_backlog_source_up == 1
                    unless
                    keda_backlog_source_blind_namespaces
                  )
                )
              )
            )
          )
        record: workload:keda_backlog_unsettled:info
      - expr: |-
          max by (cluster, workload_namespace, workload_kind, workload) (
            keda_backlog_messages - sum without (queue, state) (keda_backlog_queue_messages{state="in_flight"})
            or
            keda_backlog_messages
          )
        record: workload:keda_backlog_waiting_messages:max
      - expr: |-
          group by (cluster, workload_namespace, workload_kind, workload, queue) (last_over_time(keda_backlog_dead_letter_messages[1h]))
          * on (cluster, workload_namespace, workload_kind, workload) group_left (team)
          workload:keda_backlog_owner:info
        record: workload_queue:keda_backlog_dead_letter_user:info
      - expr: |-
          (
            group by (cluster, queue, workload_namespace, workload_kind, workload, team) (workload_queue:keda_backlog_dead_letter_user:info)
            and on (cluster, queue)
            count by (cluster, queue) (group by (cluster, queue, workload_namespace, workload_kind, workload, team) (workload_queue:keda_backlog_dead_letter_user:info)) == 1
          )
          or on (cluster, queue)
          (
            group by (cluster, queue, workload_namespace, team) (workload_queue:keda_backlog_dead_letter_user:info)
            and on (cluster, queue)
            count by (cluster, queue) (group by (cluster, queue, workload_namespace, team) (workload_queue:keda_backlog_dead_letter_user:info)) == 1
          )
          or on (cluster, queue)
          (
            group by (cluster, queue, team) (workload_queue:keda_backlog_dead_letter_user:info)
            and on (cluster, queue)
            count by (cluster, queue) (group by (cluster, queue, team) (workload_queue:keda_backlog_dead_letter_user:info)) == 1
          )
          or on (cluster, queue)
          (
            group by (cluster, queue, workload_namespace) (workload_queue:keda_backlog_dead_letter_user:info)
            and on (cluster, queue)
            count by (cluster, queue) (group by (cluster, queue, workload_namespace) (workload_queue:keda_backlog_dead_letter_user:info)) == 1
          )
          or on (cluster, queue)
          group by (cluster, queue) (workload_queue:keda_backlog_dead_letter_user:info)
        record: queue:keda_backlog_dead_letter_owner:info
      - expr: min by (cluster, queue) (keda_backlog_dead_letter_messages)
        record: queue:keda_backlog_dead_letter_messages:min
      - expr: |-
          max by (cluster, queue) (max_over_time(keda_backlog_dead_letter_messages[1m30s]))
          or on (cluster, queue)
          (
            0 * group by (cluster, queue) (
              (
                label_replace(
                  keda_backlog_queue_up == 1
                  and on (cluster, workload_namespace, workload_kind, workload)
                  keda_backlog_trigger_up{trigger_type="azure-queue"}, "queue", "$1-poison", "queue", "(.+)"
                )
              )
              unless on (cluster, queue)
              keda_backlog_queue_up
            )
          )
        record: queue:keda_backlog_dead_letter_messages:max_over_time
      - expr: |-
          group by (cluster, workload_namespace, workload_kind, workload, queue) (last_over_time(keda_backlog_queue_up{reason!~"ok|starting|unconfirmed|unlisted|restricted"}[1h]))
          * on (cluster, workload_namespace, workload_kind, workload) group_left (team)
          workload:keda_backlog_owner:info
        record: workload_queue:keda_backlog_unreadable_user:info
      - expr: |-
          (
            group by (cluster, queue, workload_namespace, workload_kind, workload, team) (workload_queue:keda_backlog_unreadable_user:info)
            and on (cluster, queue)
            count by (cluster, queue) (group by (cluster, queue, workload_namespace, workload_kind, workload, team) (workload_queue:keda_backlog_unreadable_user:info)) == 1
          )
          or on (cluster, queue)
          (
            group by (cluster, queue, workload_namespace, team) (workload_queue:keda_backlog_unreadable_user:info)
            and on (cluster, queue)
            count by (cluster, queue) (group by (cluster, queue, workload_namespace, team) (workload_queue:keda_backlog_unreadable_user:info)) == 1
          )
          or on (cluster, queue)
          (
            group by (cluster, queue, team) (workload_queue:keda_backlog_unreadable_user:info)
            and on (cluster, queue)
            count by (cluster, queue) (group by (cluster, queue, team) (workload_queue:keda_backlog_unreadable_user:info)) == 1
          )
          or on (cluster, queue)
          (
            group by (cluster, queue, workload_namespace) (workload_queue:keda_backlog_unreadable_user:info)
            and on (cluster, queue)
            count by (cluster, queue) (group by (cluster, queue, workload_namespace) (workload_queue:keda_backlog_unreadable_user:info)) == 1
          )
          or on (cluster, queue)
          group by (cluster, queue) (workload_queue:keda_backlog_unreadable_user:info)
        record: queue:keda_backlog_unreadable_owner:info
      - alert: KedaBacklogExporterDown
        annotations:
          description: |-
            No series arrive from keda-backlog-exporter{{ with $labels.cluster }} in cluster {{ . }}{{ end }}, so stalled work and dead letters page nobody.
            First step: Check that its pod runs and that Prometheus lists it as a target. Do not read missing numbers as zero.
          summary: The exporter is not scraped, so no other alert can start.
        expr: |-
          group by (cluster) (
            (
              last_over_time(keda_backlog_source_up[1d])
              unless on (cluster, namespace)
              keda_backlog_source_up
            )
            or on ()
            absent(keda_backlog_source_up)
          )
        for: 5m
        keep_firing_for: 2m
        labels:
          severity: critical
      - alert: KedaBacklogSourceLost
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,source=%q" $labels.cluster $labels.source }}{{ $cluster := printf "cluster=%q" $labels.cluster }}The exporter{{ with $labels.cluster }} in cluster {{ . }}{{ end }} can no longer read {{ $labels.source }}{{ range print `group by (reason) (keda_backlog_source_status{` $this `})` | query }} ({{ .Labels.reason }}){{ end }}.{{ range print `count(group by (workload_namespace, workload_kind, workload) (keda_backlog_verdict{reason="unknown", ` $cluster `}))` | query }} Workloads without a verdict: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `count(group by (workload_namespace, workload_kind, workload) (keda_backlog_verdict{reason="trigger_failing", ` $cluster `}))` | query }} Workloads whose trigger fails: {{ printf "%.0f" .Value }}.{{ end }}
            First step: Check the source, then the exporter's status page, which says what to mend. Do not read missing numbers as zero.
          summary: The exporter can no longer read Kubernetes or a broker.
        expr: |-
          group by (cluster, source) (
            source:keda_backlog_lost:info{source!="keda"}
            or on (cluster, source)
            (
              ALERTS{alertname="KedaBacklogSourceLost", alertstate="firing"}
              and on (cluster)
              (
                last_over_time(keda_backlog_source_up[1h])
                unless on (cluster, namespace)
                keda_backlog_source_up
              )
            )
          )
        for: 3m
        keep_firing_for: 2m
        labels:
          severity: critical
      - alert: KedaBacklogOperatorDown
        annotations:
          description: |-
            {{ $cluster := printf "cluster=%q" $labels.cluster }}The KEDA operator{{ with $labels.cluster }} in cluster {{ . }}{{ end }} may be down, and then nothing scales.{{ range print `group by (reason) (keda_backlog_source_status{source="keda", reason!="ok", ` $cluster `})` | query }} Its metrics cannot be read ({{ .Labels.reason }}).{{ end }}{{ range print `count(group by (workload_namespace, workload_kind, workload) (keda_backlog_verdict{reason="scaler_stopped", ` $cluster `}))` | query }} Workloads no longer polled: {{ printf "%.0f" .Value }}.{{ end }}
            First step: Check that the KEDA operator runs and holds its lease, and read its log. Do not edit the workload to nudge it: a spec change can delete running Jobs.
          summary: The KEDA operator has stopped polling, or can no longer be read.
        expr: |-
          group by (cluster) (
            (
              (
                (
                  source:keda_backlog_lost:info{source="keda"}
                  or on (cluster)
                  (
                    count by (cluster) (
                      group by (cluster, workload_namespace, workload_kind, workload) (
                        keda_backlog_verdict{reason="scaler_stopped"}
                        unless on (cluster, workload_namespace, workload_kind, workload)
                        (
                          last_over_time(keda_backlog_queue_up{reason=~"timeout|unreachable|throttled|error"}[3m])
                          and on (cluster)
                          last_over_time(ALERTS{alertname="KedaBacklogSourceLost", source!~"keda|kubernetes"}[3m])
                        )
                      )
                    ) > 1
                  )
                )
                or on (cluster)
                (
                  (
                    count by (cluster) (
                      group by (cluster, workload_namespace, workload_kind, workload) (
                        keda_backlog_verdict{reason="scaler_stopped"}
                        unless on (cluster, workload_namespace, workload_kind, workload)
                        (
                          last_over_time(keda_backlog_queue_up{reason=~"timeout|unreachable|throttled|error"}[3m])
                          and on (cluster)
                          last_over_time(ALERTS{alertname="KedaBacklogSourceLost", source!~"keda|kubernetes"}[3m])
                        )
                      )
                    )
                  )
                  and on (cluster)
                  max by (cluster, namespace, source) (keda_backlog_source_up{source="keda"}) == 0
                )
              )
              unless on (cluster)
              last_over_time(ALERTS{alertname="KedaBacklogSourceLost", source="kubernetes"}[3m])
            )
            or on (cluster)
            (
              ALERTS{alertname="KedaBacklogOperatorDown", alertstate="firing"}
              and on (cluster)
              (
                (
                  (
                    last_over_time(keda_backlog_source_up[1h])
                    unless on (cluster, namespace)
                    keda_backlog_source_up
                  )
                  or on (cluster)
                  last_over_time(ALERTS{alertname="KedaBacklogSourceLost", source="kubernetes"}[3m])
                )
                or on (cluster)
                (
                  max by (cluster, namespace, source) (keda_backlog_source_up{source="keda"}) == 0
                  and on (cluster, namespace)
                  keda_backlog_warming_up
                )
              )
            )
          )
        for: 2m
        keep_firing_for: 2m
        labels:
          severity: critical
      - alert: KedaBacklogTriggerFailing
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,workload_namespace=%q,workload_kind=%q,workload=%q" $labels.cluster $labels.workload_namespace $labels.workload_kind $labels.workload }}{{ $trigger_failing := print `keda_backlog_verdict{reason="trigger_failing", ` $this `}` | query }}{{ $scaler_stopped := print `keda_backlog_verdict{reason="scaler_stopped", ` $this `}` | query }}{{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }}: {{ if $trigger_failing }}KEDA cannot read the source, so it starts nothing for it.{{ else if $scaler_stopped }}KEDA no longer polls this workload.{{ else }}The exporter cannot yet confirm that this has ended.{{ range print `group by (reason) (keda_backlog_verdict{` $this `})` | query }} The verdict is now {{ .Labels.reason }}.{{ end }}{{ end }}
            Backlog: {{ range print `max(keda_backlog_messages{` $this `})` | query }}{{ printf "%.0f" .Value }}{{ else }}unknown{{ end }}{{ range print `round(60 * max(keda_backlog_growth_messages_per_second{` $this `}), 0.1) != 0` | query }} ({{ printf "%+.1f" .Value }} a minute){{ end }}.{{ range print `max(keda_backlog_slots{state="running", ` $this `})` | query }} Slots working: {{ printf "%.0f" .Value }}{{ range print `max(keda_backlog_slots_limit{` $this `})` | query }} of at most {{ printf "%.0f" .Value }}{{ end }}.{{ end }}{{ range print `max(keda_backlog_slots_suggested{` $this `})` | query }} Slots that would meet the objective: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="failed", ` $this `}[10m])) > 0` | query }} Jobs in 10m: about {{ printf "%.0f" .Value }} failed{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="succeeded", ` $this `}[10m]))` | query }}, {{ printf "%.0f" .Value }} succeeded{{ end }}.{{ end }}{{ range print `sum(max by (queue) (keda_backlog_dead_letter_messages{` $this `})) > 0` | query }} Dead letters: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_success_timestamp_seconds{` $this `}))` | query }} Last success: {{ humanizeDuration .Value }} ago.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_rollout_timestamp_seconds{` $this `})) < 3600` | query }} Last rollout: {{ humanizeDuration .Value }} ago.{{ end }}{{ if $trigger_failing }}
            First step: Fix the trigger's metadata, identity or secret; the KEDAScalerFailed Event has the error. Do not trust KEDA's last value, and do not raise the maximum.{{ else if $scaler_stopped }}
            First step: Check that the KEDA operator runs and holds its lease, and read its log. Do not edit the workload to nudge it: a spec change can delete running Jobs.{{ else }}{{ end }}
          explain: keda-backlog-exporter explain -n {{ $labels.workload_namespace | reReplaceAll
            `[^\pL\pN._-]` `\$0` }} {{ $labels.workload_kind | toLower }}/{{ $labels.workload
            | reReplaceAll `[^\pL\pN._-]` `\$0` }}
          summary: A workload's trigger fails or is no longer polled.
        expr: |-
          label_replace(workload:keda_backlog_owner:info, "namespace", "$1", "workload_namespace", "(.+)")
          and on (cluster, workload_namespace, workload_kind, workload)
          (
            (
              (
                keda_backlog_verdict{reason=~"trigger_failing|scaler_stopped"}
                unless on (cluster, workload_namespace, workload_kind, workload)
                (
                  last_over_time(keda_backlog_queue_up{reason=~"timeout|unreachable|throttled|error"}[3m])
                  and on (cluster)
                  last_over_time(ALERTS{alertname="KedaBacklogSourceLost", source!~"keda|kubernetes"}[3m])
                )
              )
              unless
              (
                keda_backlog_verdict{reason="scaler_stopped"}
                and on (cluster)
                (
                  last_over_time(ALERTS{alertname="KedaBacklogOperatorDown"}[3m])
                  or on (cluster)
                  last_over_time(ALERTS{alertname="KedaBacklogSourceLost", source="kubernetes"}[3m])
                )
              )
            )
            or on (cluster, workload_namespace, workload_kind, workload)
            (
              ALERTS{alertname="KedaBacklogTriggerFailing", alertstate="firing"}
              and on (cluster, workload_namespace, workload_kind, workload)
              workload:keda_backlog_unsettled:info
            )
          )
        for: 30s
        keep_firing_for: 2m
        labels:
          severity: critical
      - alert: KedaBacklogWorkStalled
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,workload_namespace=%q,workload_kind=%q,workload=%q" $labels.cluster $labels.workload_namespace $labels.workload_kind $labels.workload }}{{ $slots_stuck := print `keda_backlog_verdict{reason="slots_stuck", ` $this `}` | query }}{{ $jobs_not_created := print `keda_backlog_verdict{reason="jobs_not_created", ` $this `}` | query }}{{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }}: {{ if $slots_stuck }}Slots are held by Jobs or replicas that do no work.{{ range print `sort_desc(max by (reason) (keda_backlog_stuck_slots{` $this `}))` | query }} {{ printf "%.0f" .Value }} stuck: {{ if eq .Labels.reason "image_pull" }}the image cannot be pulled{{ else if eq .Labels.reason "config_error" }}a container cannot be created{{ else if eq .Labels.reason "crash_loop" }}a container keeps crashing{{ else if eq .Labels.reason "no_pod" }}no pod was created{{ else if eq .Labels.reason "unschedulable" }}no node takes the pod{{ else if eq .Labels.reason "not_started" }}the pod has not started, or its node is lost{{ else if eq .Labels.reason "sidecar" }}the worker has exited and another container runs on{{ else if eq .Labels.reason "suspended" }}the Job is suspended{{ else if eq .Labels.reason "terminating" }}the pod will not go away{{ else if eq .Labels.reason "overrun" }}the Job runs far longer than normal{{ else }}{{ .Labels.reason }}{{ end }}.{{ end }}{{ else if $jobs_not_created }}KEDA wants Jobs or replicas and none appear.{{ else }}The exporter cannot yet confirm that this has ended.{{ range print `group by (reason) (keda_backlog_verdict{` $this `})` | query }} The verdict is now {{ .Labels.reason }}.{{ end }}{{ end }}
            Backlog: {{ range print `max(keda_backlog_messages{` $this `})` | query }}{{ printf "%.0f" .Value }}{{ else }}unknown{{ end }}{{ range print `round(60 * max(keda_backlog_growth_messages_per_second{` $this `}), 0.1) != 0` | query }} ({{ printf "%+.1f" .Value }} a minute){{ end }}.{{ range print `max(keda_backlog_slots{state="running", ` $this `})` | query }} Slots working: {{ printf "%.0f" .Value }}{{ range print `max(keda_backlog_slots_limit{` $this `})` | query }} of at most {{ printf "%.0f" .Value }}{{ end }}.{{ end }}{{ range print `max(keda_backlog_slots_suggested{` $this `})` | query }} Slots that would meet the objective: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="failed", ` $this `}[10m])) > 0` | query }} Jobs in 10m: about {{ printf "%.0f" .Value }} failed{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="succeeded", ` $this `}[10m]))` | query }}, {{ printf "%.0f" .Value }} succeeded{{ end }}.{{ end }}{{ range print `sum(max by (queue) (keda_backlog_dead_letter_messages{` $this `})) > 0` | query }} Dead letters: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_success_timestamp_seconds{` $this `}))` | query }} Last success: {{ humanizeDuration .Value }} ago.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_rollout_timestamp_seconds{` $this `})) < 3600` | query }} Last rollout: {{ humanizeDuration .Value }} ago.{{ end }}{{ if $slots_stuck }}
            First step: {{ with print `sort_desc(max by (reason) (keda_backlog_stuck_slots{` $this `}))` | query }}{{ with first . }}{{ if eq .Labels.reason "image_pull" }}Roll the image back, or fix its name or pull secret.{{ else if eq .Labels.reason "config_error" }}Restore the ConfigMap, Secret or setting that the pod's Events name.{{ else if eq .Labels.reason "crash_loop" }}Read the previous container's log, and roll back if it began with a rollout.{{ else if eq .Labels.reason "no_pod" }}Fix the quota or admission rule that the FailedCreate Event names.{{ else if eq .Labels.reason "unschedulable" }}Add nodes, or fix the requests, selectors or tolerations that FailedScheduling names. Without that Event, check Kueue's quota and any scheduling gate.{{ else if eq .Labels.reason "not_started" }}Read the pod's Events: look for a volume, the network, an init container or a node that is not ready.{{ else if eq .Labels.reason "sidecar" }}Make the sidecar an init container with restartPolicy: Always, then delete the held Jobs.{{ else if eq .Labels.reason "suspended" }}Resume or delete the suspended Jobs.{{ else if eq .Labels.reason "terminating" }}Check the pod's node and finalizers.{{ else if eq .Labels.reason "overrun" }}Inspect the oldest Job, delete those that hang, and set activeDeadlineSeconds.{{ else }}Remove the cause, then delete the stuck Jobs to free their slots.{{ end }}{{ end }}{{ else }}Remove the cause, then delete the stuck Jobs to free their slots.{{ end }} Do not raise the maximum: new slots will stick in the same way.{{ else if $jobs_not_created }}
            First step: Fix what refuses them: quota, admission, a name over 63 characters or the scale target. Do not raise the maximum: KEDA already asks for more than it gets.{{ else }}{{ end }}
          explain: keda-backlog-exporter explain -n {{ $labels.workload_namespace | reReplaceAll
            `[^\pL\pN._-]` `\$0` }} {{ $labels.workload_kind | toLower }}/{{ $labels.workload
            | reReplaceAll `[^\pL\pN._-]` `\$0` }}
          summary: Messages wait while most slots are stuck, or while new ones are refused.
        expr: |-
          label_replace(workload:keda_backlog_owner:info, "namespace", "$1", "workload_namespace", "(.+)")
          and on (cluster, workload_namespace, workload_kind, workload)
          (
            (
              (
                (
                  sum without (reason) (keda_backlog_stuck_slots{reason!="unschedulable"}) > 0.5 * sum without (state) (keda_backlog_slots{state=~"running|stuck"})
                  and on (cluster, workload_namespace, workload_kind, workload)
                  keda_backlog_verdict{reason="slots_stuck"}
                )
                or on (cluster, workload_namespace, workload_kind, workload)
                keda_backlog_verdict{reason="jobs_not_created"}
              )
              unless on (cluster, workload_namespace, workload_kind, workload)
              last_over_time(workload:keda_backlog_waiting_messages:max[10m]) <= 0
            )
            or on (cluster, workload_namespace, workload_kind, workload)
            (
              ALERTS{alertname="KedaBacklogWorkStalled", alertstate="firing"}
              and on (cluster, workload_namespace, workload_kind, workload)
              (
                workload:keda_backlog_unsettled:info
                unless on (cluster, workload_namespace, workload_kind, workload)
                keda_backlog_verdict{reason=~"idle|healthy"}
              )
            )
          )
        for: 30s
        keep_firing_for: 2m
        labels:
          severity: critical
      - alert: KedaBacklogStallPersists
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,workload_namespace=%q,workload_kind=%q,workload=%q" $labels.cluster $labels.workload_namespace $labels.workload_kind $labels.workload }}{{ $slots_stuck := print `keda_backlog_verdict{reason="slots_stuck", ` $this `}` | query }}{{ $no_progress := print `keda_backlog_verdict{reason="no_progress", ` $this `}` | query }}{{ $unknown := print `keda_backlog_verdict{reason="unknown", ` $this `}` | query }}{{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }}: {{ if $slots_stuck }}Slots are held by Jobs or replicas that do no work.{{ range print `sort_desc(max by (reason) (keda_backlog_stuck_slots{` $this `}))` | query }} {{ printf "%.0f" .Value }} stuck: {{ if eq .Labels.reason "image_pull" }}the image cannot be pulled{{ else if eq .Labels.reason "config_error" }}a container cannot be created{{ else if eq .Labels.reason "crash_loop" }}a container keeps crashing{{ else if eq .Labels.reason "no_pod" }}no pod was created{{ else if eq .Labels.reason "unschedulable" }}no node takes the pod{{ else if eq .Labels.reason "not_started" }}the pod has not started, or its node is lost{{ else if eq .Labels.reason "sidecar" }}the worker has exited and another container runs on{{ else if eq .Labels.reason "suspended" }}the Job is suspended{{ else if eq .Labels.reason "terminating" }}the pod will not go away{{ else if eq .Labels.reason "overrun" }}the Job runs far longer than normal{{ else }}{{ .Labels.reason }}{{ end }}.{{ end }}{{ else if $no_progress }}Workers look alive, but nothing is seen to leave the queue.{{ else if $unknown }}Too little can be seen to say.{{ else }}The exporter cannot yet confirm that this has ended.{{ range print `group by (reason) (keda_backlog_verdict{` $this `})` | query }} The verdict is now {{ .Labels.reason }}.{{ end }}{{ end }}
            Backlog: {{ range print `max(keda_backlog_messages{` $this `})` | query }}{{ printf "%.0f" .Value }}{{ else }}unknown{{ end }}{{ range print `round(60 * max(keda_backlog_growth_messages_per_second{` $this `}), 0.1) != 0` | query }} ({{ printf "%+.1f" .Value }} a minute){{ end }}.{{ range print `max(keda_backlog_slots{state="running", ` $this `})` | query }} Slots working: {{ printf "%.0f" .Value }}{{ range print `max(keda_backlog_slots_limit{` $this `})` | query }} of at most {{ printf "%.0f" .Value }}{{ end }}.{{ end }}{{ range print `max(keda_backlog_slots_suggested{` $this `})` | query }} Slots that would meet the objective: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="failed", ` $this `}[10m])) > 0` | query }} Jobs in 10m: about {{ printf "%.0f" .Value }} failed{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="succeeded", ` $this `}[10m]))` | query }}, {{ printf "%.0f" .Value }} succeeded{{ end }}.{{ end }}{{ range print `sum(max by (queue) (keda_backlog_dead_letter_messages{` $this `})) > 0` | query }} Dead letters: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_success_timestamp_seconds{` $this `}))` | query }} Last success: {{ humanizeDuration .Value }} ago.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_rollout_timestamp_seconds{` $this `})) < 3600` | query }} Last rollout: {{ humanizeDuration .Value }} ago.{{ end }}{{ if $slots_stuck }}
            First step: {{ with print `sort_desc(max by (reason) (keda_backlog_stuck_slots{` $this `}))` | query }}{{ with first . }}{{ if eq .Labels.reason "image_pull" }}Roll the image back, or fix its name or pull secret.{{ else if eq .Labels.reason "config_error" }}Restore the ConfigMap, Secret or setting that the pod's Events name.{{ else if eq .Labels.reason "crash_loop" }}Read the previous container's log, and roll back if it began with a rollout.{{ else if eq .Labels.reason "no_pod" }}Fix the quota or admission rule that the FailedCreate Event names.{{ else if eq .Labels.reason "unschedulable" }}Add nodes, or fix the requests, selectors or tolerations that FailedScheduling names. Without that Event, check Kueue's quota and any scheduling gate.{{ else if eq .Labels.reason "not_started" }}Read the pod's Events: look for a volume, the network, an init container or a node that is not ready.{{ else if eq .Labels.reason "sidecar" }}Make the sidecar an init container with restartPolicy: Always, then delete the held Jobs.{{ else if eq .Labels.reason "suspended" }}Resume or delete the suspended Jobs.{{ else if eq .Labels.reason "terminating" }}Check the pod's node and finalizers.{{ else if eq .Labels.reason "overrun" }}Inspect the oldest Job, delete those that hang, and set activeDeadlineSeconds.{{ else }}Remove the cause, then delete the stuck Jobs to free their slots.{{ end }}{{ end }}{{ else }}Remove the cause, then delete the stuck Jobs to free their slots.{{ end }} Do not raise the maximum: new slots will stick in the same way.{{ else if $no_progress }}
            First step: Read the oldest worker's log. If it still finishes messages, arrivals outrun the workers: add more. If runs this long are normal, set keda-backlog/expected-duration. Do not delete workers before you know whether they hold unfinished work.{{ else if $unknown }}
            First step: Fix the named source, or wait for the window to fill. Do not read missing numbers as zero.{{ else }}{{ end }}
          explain: keda-backlog-exporter explain -n {{ $labels.workload_namespace | reReplaceAll
            `[^\pL\pN._-]` `\$0` }} {{ $labels.workload_kind | toLower }}/{{ $labels.workload
            | reReplaceAll `[^\pL\pN._-]` `\$0` }}
          summary: Messages have waited too long for a slow node or a long Job to explain
            it.
        expr: |-
          label_replace(workload:keda_backlog_owner:info, "namespace", "$1", "workload_namespace", "(.+)")
          and on (cluster, workload_namespace, workload_kind, workload)
          (
            (
              (
                (
                  (
                    (
                      sum without (reason) (keda_backlog_stuck_slots) > 0.5 * sum without (state) (keda_backlog_slots{state=~"running|stuck"})
                      and on (cluster, workload_namespace, workload_kind, workload)
                      keda_backlog_verdict{reason="slots_stuck"}
                    )
                    unless on (cluster, workload_namespace, workload_kind, workload)
                    last_over_time(workload:keda_backlog_waiting_messages:max[10m]) <= 0
                  )
                  or on (cluster, workload_namespace, workload_kind, workload)
                  keda_backlog_verdict{reason="no_progress"}
                )
                or on (cluster, workload_namespace, workload_kind, workload)
                (
                  (
                    (
                      workload:keda_backlog_waiting_messages:max > 0
                      and on (cluster, workload_namespace, workload_kind, workload)
                      sum by (cluster, workload_namespace, workload_kind, workload) (keda_backlog_slots) == 0
                    )
                    and on (cluster, workload_namespace, workload_kind, workload)
                    keda_backlog_verdict{reason="unknown"}
                  )
                  unless on (cluster)
                  ALERTS{alertname="KedaBacklogOperatorDown"}
                )
              )
              unless on (cluster, workload_namespace, workload_kind, workload)
              (
                ALERTS{alertname="KedaBacklogWorkStalled", alertstate="firing"}
                unless on (cluster, workload_namespace, workload_kind, workload)
                ALERTS{alertname="KedaBacklogStallPersists", alertstate="firing"}
              )
            )
            or on (cluster, workload_namespace, workload_kind, workload)
            (
              ALERTS{alertname="KedaBacklogStallPersists", alertstate="firing"}
              and on (cluster, workload_namespace, workload_kind, workload)
              workload:keda_backlog_unsettled:info
            )
          )
        for: 20m
        keep_firing_for: 2m
        labels:
          severity: critical
      - alert: KedaBacklogJobsFailing
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,workload_namespace=%q,workload_kind=%q,workload=%q" $labels.cluster $labels.workload_namespace $labels.workload_kind $labels.workload }}{{ $jobs_failing := print `keda_backlog_verdict{reason="jobs_failing", ` $this `}` | query }}{{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }}: {{ if $jobs_failing }}Most recent Jobs fail.{{ else }}The exporter cannot yet confirm that this has ended.{{ range print `group by (reason) (keda_backlog_verdict{` $this `})` | query }} The verdict is now {{ .Labels.reason }}.{{ end }}{{ end }}
            Backlog: {{ range print `max(keda_backlog_messages{` $this `})` | query }}{{ printf "%.0f" .Value }}{{ else }}unknown{{ end }}{{ range print `round(60 * max(keda_backlog_growth_messages_per_second{` $this `}), 0.1) != 0` | query }} ({{ printf "%+.1f" .Value }} a minute){{ end }}.{{ range print `max(keda_backlog_slots{state="running", ` $this `})` | query }} Slots working: {{ printf "%.0f" .Value }}{{ range print `max(keda_backlog_slots_limit{` $this `})` | query }} of at most {{ printf "%.0f" .Value }}{{ end }}.{{ end }}{{ range print `max(keda_backlog_slots_suggested{` $this `})` | query }} Slots that would meet the objective: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="failed", ` $this `}[10m])) > 0` | query }} Jobs in 10m: about {{ printf "%.0f" .Value }} failed{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="succeeded", ` $this `}[10m]))` | query }}, {{ printf "%.0f" .Value }} succeeded{{ end }}.{{ end }}{{ range print `sum(max by (queue) (keda_backlog_dead_letter_messages{` $this `})) > 0` | query }} Dead letters: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_success_timestamp_seconds{` $this `}))` | query }} Last success: {{ humanizeDuration .Value }} ago.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_rollout_timestamp_seconds{` $this `})) < 3600` | query }} Last rollout: {{ humanizeDuration .Value }} ago.{{ end }}{{ if $jobs_failing }}
            First step: Roll back if it began with a rollout; otherwise lower parallelism or pause, and read a failed Job's log. Do not replay dead letters or raise the maximum until Jobs succeed.{{ else }}{{ end }}
          explain: keda-backlog-exporter explain -n {{ $labels.workload_namespace | reReplaceAll
            `[^\pL\pN._-]` `\$0` }} {{ $labels.workload_kind | toLower }}/{{ $labels.workload
            | reReplaceAll `[^\pL\pN._-]` `\$0` }}
          summary: Most recent Jobs fail.
        expr: |-
          label_replace(workload:keda_backlog_owner:info, "namespace", "$1", "workload_namespace", "(.+)")
          and on (cluster, workload_namespace, workload_kind, workload)
          (
            keda_backlog_verdict{reason="jobs_failing"}
            or on (cluster, workload_namespace, workload_kind, workload)
            (
              ALERTS{alertname="KedaBacklogJobsFailing", alertstate="firing"}
              and on (cluster, workload_namespace, workload_kind, workload)
              workload:keda_backlog_unsettled:info
            )
          )
        for: 1m
        keep_firing_for: 2m
        labels:
          severity: critical
      - alert: KedaBacklogDeadLettersArriving
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,queue=%q" $labels.cluster $labels.queue }}{{ $cluster := printf "cluster=%q" $labels.cluster }}Dead-letter queue {{ $labels.queue }} of {{ if $labels.workload }}{{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }}{{ else }}{{ range $i, $_ := print `group by (workload_namespace, workload_kind, workload) (last_over_time(keda_backlog_dead_letter_messages{` $this `}[10m]))` | query | sortByLabel "workload" }}{{ if lt $i 5 }}{{ if $i }}, {{ end }}{{ .Labels.workload_namespace }}/{{ .Labels.workload }}{{ else if eq $i 5 }} and others{{ end }}{{ end }}{{ end }}{{ range print `min(keda_backlog_dead_letter_messages{` $this `})` | query }} holds {{ printf "%.0f" .Value }}{{ range print `min(keda_backlog_dead_letter_messages{` $this `}) - min(min_over_time(keda_backlog_dead_letter_messages{` $this `}[10m])) > 0` | query }}, {{ printf "%.0f" .Value }} of them new in 10m{{ end }}.{{ else }} cannot be read just now. The exporter cannot yet confirm that this has ended.{{ end }}{{ if and (not $labels.workload) (print `group by (workload_namespace, workload_kind, workload) (keda_backlog_verdict{reason=~"poison_messages|jobs_failing", ` $cluster `}) and on (workload_namespace, workload_kind, workload) group by (workload_namespace, workload_kind, workload) (last_over_time(keda_backlog_dead_letter_messages{` $this `}[10m]))` | query) }} Failing now: {{ range $i, $_ := print `group by (workload_namespace, workload_kind, workload) (keda_backlog_verdict{reason=~"poison_messages|jobs_failing", ` $cluster `}) and on (workload_namespace, workload_kind, workload) group by (workload_namespace, workload_kind, workload) (last_over_time(keda_backlog_dead_letter_messages{` $this `}[10m]))` | query | sortByLabel "workload" }}{{ if lt $i 5 }}{{ if $i }}, {{ end }}{{ .Labels.workload_namespace }}/{{ .Labels.workload }}{{ else if eq $i 5 }} and others{{ end }}{{ end }}.{{ end }}
            First step: Inspect the dead letters and isolate what produces them. Do not replay them before a fix: they will fail again.
          summary: New messages are in a dead-letter queue.
        expr: |-
          label_replace(queue:keda_backlog_dead_letter_owner:info, "namespace", "$1", "workload_namespace", "(.+)")
          and on (cluster, queue)
          (
            (
              queue:keda_backlog_dead_letter_messages:min - min_over_time(queue:keda_backlog_dead_letter_messages:max_over_time[10m]) >= 1
              or on (cluster, queue)
              queue:keda_backlog_dead_letter_messages:min - last_over_time(queue:keda_backlog_dead_letter_messages:max_over_time[1h] offset 10m) >= 1
            )
            or on (cluster, queue)
            (
              ALERTS{alertname="KedaBacklogDeadLettersArriving", alertstate="firing"}
              and on (cluster, queue)
              (
                (
                  workload_queue:keda_backlog_dead_letter_user:info
                  and on (cluster, workload_namespace, workload_kind, workload)
                  (
                    workload:keda_backlog_unsettled:info
                    or on (cluster, workload_namespace, workload_kind, workload)
                    keda_backlog_queue_up{reason!~"ok|starting|unconfirmed|unlisted|restricted"}
                  )
                )
                unless on (cluster, queue)
                queue:keda_backlog_dead_letter_messages:min
              )
            )
          )
        for: 1m30s
        keep_firing_for: 2m
        labels:
          severity: critical
      - alert: KedaBacklogDeadLettersRemain
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,queue=%q" $labels.cluster $labels.queue }}{{ $cluster := printf "cluster=%q" $labels.cluster }}Dead-letter queue {{ $labels.queue }} of {{ if $labels.workload }}{{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }}{{ else }}{{ range $i, $_ := print `group by (workload_namespace, workload_kind, workload) (last_over_time(keda_backlog_dead_letter_messages{` $this `}[10m]))` | query | sortByLabel "workload" }}{{ if lt $i 5 }}{{ if $i }}, {{ end }}{{ .Labels.workload_namespace }}/{{ .Labels.workload }}{{ else if eq $i 5 }} and others{{ end }}{{ end }}{{ end }}{{ range print `min(keda_backlog_dead_letter_messages{` $this `})` | query }} holds {{ printf "%.0f" .Value }}{{ range print `min(keda_backlog_dead_letter_messages{` $this `}) - min(min_over_time(keda_backlog_dead_letter_messages{` $this `}[10m])) > 0` | query }}, {{ printf "%.0f" .Value }} of them new in 10m{{ end }}.{{ else }} cannot be read just now. The exporter cannot yet confirm that this has ended.{{ end }}{{ if and (not $labels.workload) (print `group by (workload_namespace, workload_kind, workload) (keda_backlog_verdict{reason=~"poison_messages|jobs_failing", ` $cluster `}) and on (workload_namespace, workload_kind, workload) group by (workload_namespace, workload_kind, workload) (last_over_time(keda_backlog_dead_letter_messages{` $this `}[10m]))` | query) }} Failing now: {{ range $i, $_ := print `group by (workload_namespace, workload_kind, workload) (keda_backlog_verdict{reason=~"poison_messages|jobs_failing", ` $cluster `}) and on (workload_namespace, workload_kind, workload) group by (workload_namespace, workload_kind, workload) (last_over_time(keda_backlog_dead_letter_messages{` $this `}[10m]))` | query | sortByLabel "workload" }}{{ if lt $i 5 }}{{ if $i }}, {{ end }}{{ .Labels.workload_namespace }}/{{ .Labels.workload }}{{ else if eq $i 5 }} and others{{ end }}{{ end }}.{{ end }}
            First step: Decide whether to replay or discard them before they expire. Do not replay them before a fix: they will fail again.
          summary: A dead-letter queue stays non-empty.
        expr: |-
          label_replace(queue:keda_backlog_dead_letter_owner:info, "namespace", "$1", "workload_namespace", "(.+)")
          and on (cluster, queue)
          (
            queue:keda_backlog_dead_letter_messages:max_over_time > 0
            or on (cluster, queue)
            (
              ALERTS{alertname="KedaBacklogDeadLettersRemain", alertstate="firing"}
              and on (cluster, queue)
              (
                (
                  workload_queue:keda_backlog_dead_letter_user:info
                  and on (cluster, workload_namespace, workload_kind, workload)
                  (
                    workload:keda_backlog_unsettled:info
                    or on (cluster, workload_namespace, workload_kind, workload)
                    keda_backlog_queue_up{reason!~"ok|starting|unconfirmed|unlisted|restricted"}
                  )
                )
                unless on (cluster, queue)
                queue:keda_backlog_dead_letter_messages:min
              )
            )
          )
        for: 30m
        keep_firing_for: 2m
        labels:
          severity: warning
      - alert: KedaBacklogSlotsStuck
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,workload_namespace=%q,workload_kind=%q,workload=%q" $labels.cluster $labels.workload_namespace $labels.workload_kind $labels.workload }}{{ $slots_stuck := print `keda_backlog_stuck_slots{` $this `}` | query }}{{ $jobs_not_created := print `keda_backlog_verdict{reason="jobs_not_created", ` $this `}` | query }}{{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }}: {{ if $slots_stuck }}Slots are held by Jobs or replicas that do no work.{{ range print `sort_desc(max by (reason) (keda_backlog_stuck_slots{` $this `}))` | query }} {{ printf "%.0f" .Value }} stuck: {{ if eq .Labels.reason "image_pull" }}the image cannot be pulled{{ else if eq .Labels.reason "config_error" }}a container cannot be created{{ else if eq .Labels.reason "crash_loop" }}a container keeps crashing{{ else if eq .Labels.reason "no_pod" }}no pod was created{{ else if eq .Labels.reason "unschedulable" }}no node takes the pod{{ else if eq .Labels.reason "not_started" }}the pod has not started, or its node is lost{{ else if eq .Labels.reason "sidecar" }}the worker has exited and another container runs on{{ else if eq .Labels.reason "suspended" }}the Job is suspended{{ else if eq .Labels.reason "terminating" }}the pod will not go away{{ else if eq .Labels.reason "overrun" }}the Job runs far longer than normal{{ else }}{{ .Labels.reason }}{{ end }}.{{ end }}{{ else if $jobs_not_created }}KEDA wants Jobs or replicas and none appear.{{ else }}The exporter cannot yet confirm that this has ended.{{ range print `group by (reason) (keda_backlog_verdict{` $this `})` | query }} The verdict is now {{ .Labels.reason }}.{{ end }}{{ end }}
            Backlog: {{ range print `max(keda_backlog_messages{` $this `})` | query }}{{ printf "%.0f" .Value }}{{ else }}unknown{{ end }}{{ range print `round(60 * max(keda_backlog_growth_messages_per_second{` $this `}), 0.1) != 0` | query }} ({{ printf "%+.1f" .Value }} a minute){{ end }}.{{ range print `max(keda_backlog_slots{state="running", ` $this `})` | query }} Slots working: {{ printf "%.0f" .Value }}{{ range print `max(keda_backlog_slots_limit{` $this `})` | query }} of at most {{ printf "%.0f" .Value }}{{ end }}.{{ end }}{{ range print `max(keda_backlog_slots_suggested{` $this `})` | query }} Slots that would meet the objective: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="failed", ` $this `}[10m])) > 0` | query }} Jobs in 10m: about {{ printf "%.0f" .Value }} failed{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="succeeded", ` $this `}[10m]))` | query }}, {{ printf "%.0f" .Value }} succeeded{{ end }}.{{ end }}{{ range print `sum(max by (queue) (keda_backlog_dead_letter_messages{` $this `})) > 0` | query }} Dead letters: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_success_timestamp_seconds{` $this `}))` | query }} Last success: {{ humanizeDuration .Value }} ago.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_rollout_timestamp_seconds{` $this `})) < 3600` | query }} Last rollout: {{ humanizeDuration .Value }} ago.{{ end }}{{ if $slots_stuck }}
            First step: {{ with print `sort_desc(max by (reason) (keda_backlog_stuck_slots{` $this `}))` | query }}{{ with first . }}{{ if eq .Labels.reason "image_pull" }}Roll the image back, or fix its name or pull secret.{{ else if eq .Labels.reason "config_error" }}Restore the ConfigMap, Secret or setting that the pod's Events name.{{ else if eq .Labels.reason "crash_loop" }}Read the previous container's log, and roll back if it began with a rollout.{{ else if eq .Labels.reason "no_pod" }}Fix the quota or admission rule that the FailedCreate Event names.{{ else if eq .Labels.reason "unschedulable" }}Add nodes, or fix the requests, selectors or tolerations that FailedScheduling names. Without that Event, check Kueue's quota and any scheduling gate.{{ else if eq .Labels.reason "not_started" }}Read the pod's Events: look for a volume, the network, an init container or a node that is not ready.{{ else if eq .Labels.reason "sidecar" }}Make the sidecar an init container with restartPolicy: Always, then delete the held Jobs.{{ else if eq .Labels.reason "suspended" }}Resume or delete the suspended Jobs.{{ else if eq .Labels.reason "terminating" }}Check the pod's node and finalizers.{{ else if eq .Labels.reason "overrun" }}Inspect the oldest Job, delete those that hang, and set activeDeadlineSeconds.{{ else }}Remove the cause, then delete the stuck Jobs to free their slots.{{ end }}{{ end }}{{ else }}Remove the cause, then delete the stuck Jobs to free their slots.{{ end }} Do not raise the maximum: new slots will stick in the same way.{{ else if $jobs_not_created }}
            First step: Fix what refuses them: quota, admission, a name over 63 characters or the scale target. Do not raise the maximum: KEDA already asks for more than it gets.{{ else }}{{ end }}
          explain: keda-backlog-exporter explain -n {{ $labels.workload_namespace | reReplaceAll
            `[^\pL\pN._-]` `\$0` }} {{ $labels.workload_kind | toLower }}/{{ $labels.workload
            | reReplaceAll `[^\pL\pN._-]` `\$0` }}
          summary: Some slots are stuck or cannot be created.
        expr: |-
          label_replace(workload:keda_backlog_owner:info, "namespace", "$1", "workload_namespace", "(.+)")
          and on (cluster, workload_namespace, workload_kind, workload)
          (
            (
              (
                keda_backlog_stuck_slots > 0
                or on (cluster, workload_namespace, workload_kind, workload)
                keda_backlog_verdict{reason="jobs_not_created"}
              )
              unless on (cluster, workload_namespace, workload_kind, workload)
              (
                ALERTS{alertname=~"KedaBacklogWorkStalled|KedaBacklogStallPersists|KedaBacklogJobsFailing", alertstate="firing"}
                unless on (cluster, workload_namespace, workload_kind, workload)
                ALERTS{alertname="KedaBacklogSlotsStuck", alertstate="firing"}
              )
            )
            or on (cluster, workload_namespace, workload_kind, workload)
            (
              ALERTS{alertname="KedaBacklogSlotsStuck", alertstate="firing"}
              and on (cluster, workload_namespace, workload_kind, workload)
              workload:keda_backlog_unsettled:info
            )
          )
        for: 1m30s
        keep_firing_for: 2m
        labels:
          severity: warning
      - alert: KedaBacklogNoProgress
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,workload_namespace=%q,workload_kind=%q,workload=%q" $labels.cluster $labels.workload_namespace $labels.workload_kind $labels.workload }}{{ $no_progress := print `keda_backlog_verdict{reason="no_progress", ` $this `}` | query }}{{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }}: {{ if $no_progress }}Workers look alive, but nothing is seen to leave the queue.{{ else }}The exporter cannot yet confirm that this has ended.{{ range print `group by (reason) (keda_backlog_verdict{` $this `})` | query }} The verdict is now {{ .Labels.reason }}.{{ end }}{{ end }}
            Backlog: {{ range print `max(keda_backlog_messages{` $this `})` | query }}{{ printf "%.0f" .Value }}{{ else }}unknown{{ end }}{{ range print `round(60 * max(keda_backlog_growth_messages_per_second{` $this `}), 0.1) != 0` | query }} ({{ printf "%+.1f" .Value }} a minute){{ end }}.{{ range print `max(keda_backlog_slots{state="running", ` $this `})` | query }} Slots working: {{ printf "%.0f" .Value }}{{ range print `max(keda_backlog_slots_limit{` $this `})` | query }} of at most {{ printf "%.0f" .Value }}{{ end }}.{{ end }}{{ range print `max(keda_backlog_slots_suggested{` $this `})` | query }} Slots that would meet the objective: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="failed", ` $this `}[10m])) > 0` | query }} Jobs in 10m: about {{ printf "%.0f" .Value }} failed{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="succeeded", ` $this `}[10m]))` | query }}, {{ printf "%.0f" .Value }} succeeded{{ end }}.{{ end }}{{ range print `sum(max by (queue) (keda_backlog_dead_letter_messages{` $this `})) > 0` | query }} Dead letters: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_success_timestamp_seconds{` $this `}))` | query }} Last success: {{ humanizeDuration .Value }} ago.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_rollout_timestamp_seconds{` $this `})) < 3600` | query }} Last rollout: {{ humanizeDuration .Value }} ago.{{ end }}{{ if $no_progress }}
            First step: Read the oldest worker's log. If it still finishes messages, arrivals outrun the workers: add more. If runs this long are normal, set keda-backlog/expected-duration. Do not delete workers before you know whether they hold unfinished work.{{ else }}{{ end }}
          explain: keda-backlog-exporter explain -n {{ $labels.workload_namespace | reReplaceAll
            `[^\pL\pN._-]` `\$0` }} {{ $labels.workload_kind | toLower }}/{{ $labels.workload
            | reReplaceAll `[^\pL\pN._-]` `\$0` }}
          summary: Workers look alive, but nothing is seen to leave the queue.
        expr: |-
          label_replace(workload:keda_backlog_owner:info, "namespace", "$1", "workload_namespace", "(.+)")
          and on (cluster, workload_namespace, workload_kind, workload)
          (
            keda_backlog_verdict{reason="no_progress"}
            or on (cluster, workload_namespace, workload_kind, workload)
            (
              ALERTS{alertname="KedaBacklogNoProgress", alertstate="firing"}
              and on (cluster, workload_namespace, workload_kind, workload)
              workload:keda_backlog_unsettled:info
            )
          )
        for: 1m
        keep_firing_for: 2m
        labels:
          severity: warning
      - alert: KedaBacklogFallback
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,workload_namespace=%q,workload_kind=%q,workload=%q" $labels.cluster $labels.workload_namespace $labels.workload_kind $labels.workload }}{{ $fallback := print `keda_backlog_verdict{reason="fallback", ` $this `}` | query }}{{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }}: {{ if $fallback }}The scaler fails, and replicas are held at the fallback count.{{ else }}The exporter cannot yet confirm that this has ended.{{ range print `group by (reason) (keda_backlog_verdict{` $this `})` | query }} The verdict is now {{ .Labels.reason }}.{{ end }}{{ end }}
            Backlog: {{ range print `max(keda_backlog_messages{` $this `})` | query }}{{ printf "%.0f" .Value }}{{ else }}unknown{{ end }}{{ range print `round(60 * max(keda_backlog_growth_messages_per_second{` $this `}), 0.1) != 0` | query }} ({{ printf "%+.1f" .Value }} a minute){{ end }}.{{ range print `max(keda_backlog_slots{state="running", ` $this `})` | query }} Slots working: {{ printf "%.0f" .Value }}{{ range print `max(keda_backlog_slots_limit{` $this `})` | query }} of at most {{ printf "%.0f" .Value }}{{ end }}.{{ end }}{{ range print `max(keda_backlog_slots_suggested{` $this `})` | query }} Slots that would meet the objective: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="failed", ` $this `}[10m])) > 0` | query }} Jobs in 10m: about {{ printf "%.0f" .Value }} failed{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="succeeded", ` $this `}[10m]))` | query }}, {{ printf "%.0f" .Value }} succeeded{{ end }}.{{ end }}{{ range print `sum(max by (queue) (keda_backlog_dead_letter_messages{` $this `})) > 0` | query }} Dead letters: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_success_timestamp_seconds{` $this `}))` | query }} Last success: {{ humanizeDuration .Value }} ago.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_rollout_timestamp_seconds{` $this `})) < 3600` | query }} Last rollout: {{ humanizeDuration .Value }} ago.{{ end }}{{ if $fallback }}
            First step: Fix the scaler; the KEDAScalerFailed Event has the error. Do not remove the fallback while the scaler fails.{{ else }}{{ end }}
          explain: keda-backlog-exporter explain -n {{ $labels.workload_namespace | reReplaceAll
            `[^\pL\pN._-]` `\$0` }} {{ $labels.workload_kind | toLower }}/{{ $labels.workload
            | reReplaceAll `[^\pL\pN._-]` `\$0` }}
          summary: The scaler fails, and replicas are held at the fallback count.
        expr: |-
          label_replace(workload:keda_backlog_owner:info, "namespace", "$1", "workload_namespace", "(.+)")
          and on (cluster, workload_namespace, workload_kind, workload)
          (
            keda_backlog_verdict{reason="fallback"}
            or on (cluster, workload_namespace, workload_kind, workload)
            (
              ALERTS{alertname="KedaBacklogFallback", alertstate="firing"}
              and on (cluster, workload_namespace, workload_kind, workload)
              workload:keda_backlog_unsettled:info
            )
          )
        for: 1m
        keep_firing_for: 2m
        labels:
          severity: warning
      - alert: KedaBacklogAtCapacity
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,workload_namespace=%q,workload_kind=%q,workload=%q" $labels.cluster $labels.workload_namespace $labels.workload_kind $labels.workload }}{{ $at_capacity := print `keda_backlog_verdict{reason="at_capacity", ` $this `}` | query }}{{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }}: {{ if $at_capacity }}Workers are at the ceiling, and the drain objective will be missed.{{ else }}The exporter cannot yet confirm that this has ended.{{ range print `group by (reason) (keda_backlog_verdict{` $this `})` | query }} The verdict is now {{ .Labels.reason }}.{{ end }}{{ end }}
            Backlog: {{ range print `max(keda_backlog_messages{` $this `})` | query }}{{ printf "%.0f" .Value }}{{ else }}unknown{{ end }}{{ range print `round(60 * max(keda_backlog_growth_messages_per_second{` $this `}), 0.1) != 0` | query }} ({{ printf "%+.1f" .Value }} a minute){{ end }}.{{ range print `max(keda_backlog_slots{state="running", ` $this `})` | query }} Slots working: {{ printf "%.0f" .Value }}{{ range print `max(keda_backlog_slots_limit{` $this `})` | query }} of at most {{ printf "%.0f" .Value }}{{ end }}.{{ end }}{{ range print `max(keda_backlog_slots_suggested{` $this `})` | query }} Slots that would meet the objective: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="failed", ` $this `}[10m])) > 0` | query }} Jobs in 10m: about {{ printf "%.0f" .Value }} failed{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="succeeded", ` $this `}[10m]))` | query }}, {{ printf "%.0f" .Value }} succeeded{{ end }}.{{ end }}{{ range print `sum(max by (queue) (keda_backlog_dead_letter_messages{` $this `})) > 0` | query }} Dead letters: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_success_timestamp_seconds{` $this `}))` | query }} Last success: {{ humanizeDuration .Value }} ago.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_rollout_timestamp_seconds{` $this `})) < 3600` | query }} Last rollout: {{ humanizeDuration .Value }} ago.{{ end }}{{ if $at_capacity }}
            First step: Check that workers still finish messages, then raise maxReplicaCount if downstream systems can take the load. Do not restart workers that finish messages: they are not at fault.{{ else }}{{ end }}
          explain: keda-backlog-exporter explain -n {{ $labels.workload_namespace | reReplaceAll
            `[^\pL\pN._-]` `\$0` }} {{ $labels.workload_kind | toLower }}/{{ $labels.workload
            | reReplaceAll `[^\pL\pN._-]` `\$0` }}
          summary: Workers are at the ceiling, and the drain objective will be missed.
        expr: |-
          label_replace(workload:keda_backlog_owner:info, "namespace", "$1", "workload_namespace", "(.+)")
          and on (cluster, workload_namespace, workload_kind, workload)
          (
            keda_backlog_verdict{reason="at_capacity"}
            or on (cluster, workload_namespace, workload_kind, workload)
            (
              ALERTS{alertname="KedaBacklogAtCapacity", alertstate="firing"}
              and on (cluster, workload_namespace, workload_kind, workload)
              workload:keda_backlog_unsettled:info
            )
          )
        for: 1m
        keep_firing_for: 2m
        labels:
          severity: warning
      - alert: KedaBacklogStarved
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,workload_namespace=%q,workload_kind=%q,workload=%q" $labels.cluster $labels.workload_namespace $labels.workload_kind $labels.workload }}{{ $starved := print `keda_backlog_verdict{reason="starved", ` $this `}` | query }}{{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }}: {{ if $starved }}Messages wait beside free slots, because KEDA deducts Jobs whose messages the trigger does not count.{{ else }}The exporter cannot yet confirm that this has ended.{{ range print `group by (reason) (keda_backlog_verdict{` $this `})` | query }} The verdict is now {{ .Labels.reason }}.{{ end }}{{ end }}
            Backlog: {{ range print `max(keda_backlog_messages{` $this `})` | query }}{{ printf "%.0f" .Value }}{{ else }}unknown{{ end }}{{ range print `round(60 * max(keda_backlog_growth_messages_per_second{` $this `}), 0.1) != 0` | query }} ({{ printf "%+.1f" .Value }} a minute){{ end }}.{{ range print `max(keda_backlog_slots{state="running", ` $this `})` | query }} Slots working: {{ printf "%.0f" .Value }}{{ range print `max(keda_backlog_slots_limit{` $this `})` | query }} of at most {{ printf "%.0f" .Value }}{{ end }}.{{ end }}{{ range print `max(keda_backlog_slots_suggested{` $this `})` | query }} Slots that would meet the objective: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="failed", ` $this `}[10m])) > 0` | query }} Jobs in 10m: about {{ printf "%.0f" .Value }} failed{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="succeeded", ` $this `}[10m]))` | query }}, {{ printf "%.0f" .Value }} succeeded{{ end }}.{{ end }}{{ range print `sum(max by (queue) (keda_backlog_dead_letter_messages{` $this `})) > 0` | query }} Dead letters: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_success_timestamp_seconds{` $this `}))` | query }} Last success: {{ humanizeDuration .Value }} ago.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_rollout_timestamp_seconds{` $this `})) < 3600` | query }} Last rollout: {{ humanizeDuration .Value }} ago.{{ end }}{{ if $starved }}
            First step: Make the trigger count messages in flight, or use the accurate strategy. Do not raise the maximum: it is not the limit.{{ else }}{{ end }}
          explain: keda-backlog-exporter explain -n {{ $labels.workload_namespace | reReplaceAll
            `[^\pL\pN._-]` `\$0` }} {{ $labels.workload_kind | toLower }}/{{ $labels.workload
            | reReplaceAll `[^\pL\pN._-]` `\$0` }}
          summary: Messages wait beside free slots, because KEDA deducts Jobs whose messages
            the trigger does not count.
        expr: |-
          label_replace(workload:keda_backlog_owner:info, "namespace", "$1", "workload_namespace", "(.+)")
          and on (cluster, workload_namespace, workload_kind, workload)
          (
            keda_backlog_verdict{reason="starved"}
            or on (cluster, workload_namespace, workload_kind, workload)
            (
              ALERTS{alertname="KedaBacklogStarved", alertstate="firing"}
              and on (cluster, workload_namespace, workload_kind, workload)
              workload:keda_backlog_unsettled:info
            )
          )
        for: 1m
        keep_firing_for: 2m
        labels:
          severity: warning
      - alert: KedaBacklogBelowActivation
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,workload_namespace=%q,workload_kind=%q,workload=%q" $labels.cluster $labels.workload_namespace $labels.workload_kind $labels.workload }}{{ $below_activation := print `keda_backlog_verdict{reason="below_activation", ` $this `}` | query }}{{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }}: {{ if $below_activation }}Messages wait under the activation threshold.{{ else }}The exporter cannot yet confirm that this has ended.{{ range print `group by (reason) (keda_backlog_verdict{` $this `})` | query }} The verdict is now {{ .Labels.reason }}.{{ end }}{{ end }}
            Backlog: {{ range print `max(keda_backlog_messages{` $this `})` | query }}{{ printf "%.0f" .Value }}{{ else }}unknown{{ end }}{{ range print `round(60 * max(keda_backlog_growth_messages_per_second{` $this `}), 0.1) != 0` | query }} ({{ printf "%+.1f" .Value }} a minute){{ end }}.{{ range print `max(keda_backlog_slots{state="running", ` $this `})` | query }} Slots working: {{ printf "%.0f" .Value }}{{ range print `max(keda_backlog_slots_limit{` $this `})` | query }} of at most {{ printf "%.0f" .Value }}{{ end }}.{{ end }}{{ range print `max(keda_backlog_slots_suggested{` $this `})` | query }} Slots that would meet the objective: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="failed", ` $this `}[10m])) > 0` | query }} Jobs in 10m: about {{ printf "%.0f" .Value }} failed{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="succeeded", ` $this `}[10m]))` | query }}, {{ printf "%.0f" .Value }} succeeded{{ end }}.{{ end }}{{ range print `sum(max by (queue) (keda_backlog_dead_letter_messages{` $this `})) > 0` | query }} Dead letters: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_success_timestamp_seconds{` $this `}))` | query }} Last success: {{ humanizeDuration .Value }} ago.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_rollout_timestamp_seconds{` $this `})) < 3600` | query }} Last rollout: {{ humanizeDuration .Value }} ago.{{ end }}{{ if $below_activation }}
            First step: Lower the activation threshold: a trigger is active only above it. Do not raise the maximum: nothing starts while the trigger is inactive.{{ else }}{{ end }}
          explain: keda-backlog-exporter explain -n {{ $labels.workload_namespace | reReplaceAll
            `[^\pL\pN._-]` `\$0` }} {{ $labels.workload_kind | toLower }}/{{ $labels.workload
            | reReplaceAll `[^\pL\pN._-]` `\$0` }}
          summary: Messages wait under the activation threshold.
        expr: |-
          label_replace(workload:keda_backlog_owner:info, "namespace", "$1", "workload_namespace", "(.+)")
          and on (cluster, workload_namespace, workload_kind, workload)
          (
            keda_backlog_verdict{reason="below_activation"}
            or on (cluster, workload_namespace, workload_kind, workload)
            (
              ALERTS{alertname="KedaBacklogBelowActivation", alertstate="firing"}
              and on (cluster, workload_namespace, workload_kind, workload)
              workload:keda_backlog_unsettled:info
            )
          )
        for: 1m
        keep_firing_for: 2m
        labels:
          severity: warning
      - alert: KedaBacklogFlapping
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,workload_namespace=%q,workload_kind=%q,workload=%q" $labels.cluster $labels.workload_namespace $labels.workload_kind $labels.workload }}{{ $flapping := print `keda_backlog_verdict{reason="flapping", ` $this `}` | query }}{{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }}: {{ if $flapping }}Replicas keep scaling in and out, or to zero with work in flight.{{ else }}The exporter cannot yet confirm that this has ended.{{ range print `group by (reason) (keda_backlog_verdict{` $this `})` | query }} The verdict is now {{ .Labels.reason }}.{{ end }}{{ end }}
            Backlog: {{ range print `max(keda_backlog_messages{` $this `})` | query }}{{ printf "%.0f" .Value }}{{ else }}unknown{{ end }}{{ range print `round(60 * max(keda_backlog_growth_messages_per_second{` $this `}), 0.1) != 0` | query }} ({{ printf "%+.1f" .Value }} a minute){{ end }}.{{ range print `max(keda_backlog_slots{state="running", ` $this `})` | query }} Slots working: {{ printf "%.0f" .Value }}{{ range print `max(keda_backlog_slots_limit{` $this `})` | query }} of at most {{ printf "%.0f" .Value }}{{ end }}.{{ end }}{{ range print `max(keda_backlog_slots_suggested{` $this `})` | query }} Slots that would meet the objective: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="failed", ` $this `}[10m])) > 0` | query }} Jobs in 10m: about {{ printf "%.0f" .Value }} failed{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="succeeded", ` $this `}[10m]))` | query }}, {{ printf "%.0f" .Value }} succeeded{{ end }}.{{ end }}{{ range print `sum(max by (queue) (keda_backlog_dead_letter_messages{` $this `})) > 0` | query }} Dead letters: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_success_timestamp_seconds{` $this `}))` | query }} Last success: {{ humanizeDuration .Value }} ago.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_rollout_timestamp_seconds{` $this `})) < 3600` | query }} Last rollout: {{ humanizeDuration .Value }} ago.{{ end }}{{ if $flapping }}
            First step: Count messages in flight, or lengthen cooldownPeriod or the HPA's scale-down window. Do not shorten pollingInterval: that only flaps faster.{{ else }}{{ end }}
          explain: keda-backlog-exporter explain -n {{ $labels.workload_namespace | reReplaceAll
            `[^\pL\pN._-]` `\$0` }} {{ $labels.workload_kind | toLower }}/{{ $labels.workload
            | reReplaceAll `[^\pL\pN._-]` `\$0` }}
          summary: Replicas keep scaling in and out, or to zero with work in flight.
        expr: |-
          label_replace(workload:keda_backlog_owner:info, "namespace", "$1", "workload_namespace", "(.+)")
          and on (cluster, workload_namespace, workload_kind, workload)
          (
            keda_backlog_verdict{reason="flapping"}
            or on (cluster, workload_namespace, workload_kind, workload)
            (
              ALERTS{alertname="KedaBacklogFlapping", alertstate="firing"}
              and on (cluster, workload_namespace, workload_kind, workload)
              workload:keda_backlog_unsettled:info
            )
          )
        for: 1m
        keep_firing_for: 2m
        labels:
          severity: warning
      - alert: KedaBacklogOverScaling
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,workload_namespace=%q,workload_kind=%q,workload=%q" $labels.cluster $labels.workload_namespace $labels.workload_kind $labels.workload }}{{ $over_scaling := print `keda_backlog_verdict{reason="over_scaling", ` $this `}` | query }}{{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }}: {{ if $over_scaling }}Jobs keep starting and succeeding with no message to take.{{ else }}The exporter cannot yet confirm that this has ended.{{ range print `group by (reason) (keda_backlog_verdict{` $this `})` | query }} The verdict is now {{ .Labels.reason }}.{{ end }}{{ end }}
            Backlog: {{ range print `max(keda_backlog_messages{` $this `})` | query }}{{ printf "%.0f" .Value }}{{ else }}unknown{{ end }}{{ range print `round(60 * max(keda_backlog_growth_messages_per_second{` $this `}), 0.1) != 0` | query }} ({{ printf "%+.1f" .Value }} a minute){{ end }}.{{ range print `max(keda_backlog_slots{state="running", ` $this `})` | query }} Slots working: {{ printf "%.0f" .Value }}{{ range print `max(keda_backlog_slots_limit{` $this `})` | query }} of at most {{ printf "%.0f" .Value }}{{ end }}.{{ end }}{{ range print `max(keda_backlog_slots_suggested{` $this `})` | query }} Slots that would meet the objective: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="failed", ` $this `}[10m])) > 0` | query }} Jobs in 10m: about {{ printf "%.0f" .Value }} failed{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="succeeded", ` $this `}[10m]))` | query }}, {{ printf "%.0f" .Value }} succeeded{{ end }}.{{ end }}{{ range print `sum(max by (queue) (keda_backlog_dead_letter_messages{` $this `})) > 0` | query }} Dead letters: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_success_timestamp_seconds{` $this `}))` | query }} Last success: {{ humanizeDuration .Value }} ago.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_rollout_timestamp_seconds{` $this `})) < 3600` | query }} Last rollout: {{ humanizeDuration .Value }} ago.{{ end }}{{ if $over_scaling }}
            First step: Use the default strategy, or stop the trigger counting messages in flight. Do not lower the maximum to hide it: real bursts need those slots.{{ else }}{{ end }}
          explain: keda-backlog-exporter explain -n {{ $labels.workload_namespace | reReplaceAll
            `[^\pL\pN._-]` `\$0` }} {{ $labels.workload_kind | toLower }}/{{ $labels.workload
            | reReplaceAll `[^\pL\pN._-]` `\$0` }}
          summary: Jobs keep starting and succeeding with no message to take.
        expr: |-
          label_replace(workload:keda_backlog_owner:info, "namespace", "$1", "workload_namespace", "(.+)")
          and on (cluster, workload_namespace, workload_kind, workload)
          (
            keda_backlog_verdict{reason="over_scaling"}
            or on (cluster, workload_namespace, workload_kind, workload)
            (
              ALERTS{alertname="KedaBacklogOverScaling", alertstate="firing"}
              and on (cluster, workload_namespace, workload_kind, workload)
              workload:keda_backlog_unsettled:info
            )
          )
        for: 1m
        keep_firing_for: 2m
        labels:
          severity: warning
      - alert: KedaBacklogRolloutInterruptedJobs
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,workload_namespace=%q,workload_kind=%q,workload=%q" $labels.cluster $labels.workload_namespace $labels.workload_kind $labels.workload }}{{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }}: A spec change deleted running Jobs{{ range print `max(increase(keda_backlog_rollout_interrupted_jobs_total{` $this `}[10m]))` | query }}, about {{ printf "%.0f" .Value }} in 10m{{ end }}.
            Backlog: {{ range print `max(keda_backlog_messages{` $this `})` | query }}{{ printf "%.0f" .Value }}{{ else }}unknown{{ end }}{{ range print `round(60 * max(keda_backlog_growth_messages_per_second{` $this `}), 0.1) != 0` | query }} ({{ printf "%+.1f" .Value }} a minute){{ end }}.{{ range print `max(keda_backlog_slots{state="running", ` $this `})` | query }} Slots working: {{ printf "%.0f" .Value }}{{ range print `max(keda_backlog_slots_limit{` $this `})` | query }} of at most {{ printf "%.0f" .Value }}{{ end }}.{{ end }}{{ range print `max(keda_backlog_slots_suggested{` $this `})` | query }} Slots that would meet the objective: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="failed", ` $this `}[10m])) > 0` | query }} Jobs in 10m: about {{ printf "%.0f" .Value }} failed{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="succeeded", ` $this `}[10m]))` | query }}, {{ printf "%.0f" .Value }} succeeded{{ end }}.{{ end }}{{ range print `sum(max by (queue) (keda_backlog_dead_letter_messages{` $this `})) > 0` | query }} Dead letters: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_success_timestamp_seconds{` $this `}))` | query }} Last success: {{ humanizeDuration .Value }} ago.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_rollout_timestamp_seconds{` $this `})) < 3600` | query }} Last rollout: {{ humanizeDuration .Value }} ago.{{ end }}
            First step: Check that their messages were delivered again, and set rollout.strategy: gradual.
          explain: keda-backlog-exporter explain -n {{ $labels.workload_namespace | reReplaceAll
            `[^\pL\pN._-]` `\$0` }} {{ $labels.workload_kind | toLower }}/{{ $labels.workload
            | reReplaceAll `[^\pL\pN._-]` `\$0` }}
          summary: A change to a ScaledJob deleted Jobs that were still running.
        expr: |-
          label_replace(workload:keda_backlog_owner:info, "namespace", "$1", "workload_namespace", "(.+)")
          and on (cluster, workload_namespace, workload_kind, workload)
          increase(keda_backlog_rollout_interrupted_jobs_total[10m]) > 0
        for: 0s
        keep_firing_for: 2m
        labels:
          severity: warning
      - alert: KedaBacklogQueueUnreadable
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,queue=%q" $labels.cluster $labels.queue }}The exporter cannot read queue {{ $labels.queue }}{{ range print `group by (reason) (keda_backlog_queue_up{` $this `})` | query }} ({{ .Labels.reason }}){{ end }} of {{ if $labels.workload }}{{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }}{{ else }}{{ range $i, $_ := print `group by (workload_namespace, workload_kind, workload) (last_over_time(keda_backlog_queue_up{` $this `}[10m]))` | query | sortByLabel "workload" }}{{ if lt $i 5 }}{{ if $i }}, {{ end }}{{ .Labels.workload_namespace }}/{{ .Labels.workload }}{{ else if eq $i 5 }} and others{{ end }}{{ end }}{{ end }}. If it is a dead-letter queue, new dead letters page nobody.
            First step: Check that the queue exists and that the exporter's identity may read it. Do not read missing numbers as zero.
          summary: The exporter cannot read a queue or a dead-letter queue.
        expr: |-
          label_replace(queue:keda_backlog_unreadable_owner:info, "namespace", "$1", "workload_namespace", "(.+)")
          and on (cluster, queue)
          (
            (
              (
                (
                  (
                    keda_backlog_queue_up{reason!~"ok|starting|unconfirmed|unlisted|restricted"}
                    unless on (cluster, queue)
                    keda_backlog_queue_up == 1
                  )
                  unless on (cluster, namespace, reason)
                  keda_backlog_source_status{source!~"keda|kubernetes"}
                )
                unless on (cluster, queue)
                (
                  keda_backlog_queue_up{reason=~"timeout|unreachable|throttled|error"}
                  and on (cluster, namespace)
                  max by (cluster, namespace, source) (keda_backlog_source_up{source!~"keda|kubernetes"}) == 0
                )
              )
              unless on (cluster, workload_namespace, workload_kind, workload)
              ALERTS{alertname="KedaBacklogTriggerFailing", alertstate="firing"}
            )
            or on (cluster, queue)
            (
              ALERTS{alertname="KedaBacklogQueueUnreadable", alertstate="firing"}
              and on (cluster, queue)
              (
                (
                  workload_queue:keda_backlog_unreadable_user:info
                  and on (cluster, workload_namespace, workload_kind, workload)
                  workload:keda_backlog_unsettled:info
                )
                unless on (cluster, queue)
                keda_backlog_queue_up == 1
              )
            )
          )
        for: 5m
        keep_firing_for: 2m
        labels:
          severity: warning
      - alert: KedaBacklogNamespaceUnreadable
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,source=%q" $labels.cluster $labels.source }}The exporter{{ with $labels.cluster }} in cluster {{ . }}{{ end }} cannot read all of its namespaces, and faults in them page nobody.{{ range print `max(keda_backlog_source_blind_namespaces{` $this `})` | query }} Unreadable: {{ printf "%.0f" .Value }}.{{ end }}
            First step: Check the exporter's Role and RoleBinding in each namespace that it watches. Do not read missing numbers as zero.
          summary: The exporter cannot read some of the namespaces that it watches.
        expr: |-
          group by (cluster, source) (
            (
              keda_backlog_source_blind_namespaces
              unless on (cluster, namespace, source)
              (
                keda_backlog_source_up == 1
                unless
                keda_backlog_source_blind_namespaces
              )
            )
            or on (cluster, source)
            (
              ALERTS{alertname="KedaBacklogNamespaceUnreadable", alertstate="firing"}
              and on (cluster)
              (
                last_over_time(keda_backlog_source_up[1h])
                unless on (cluster, namespace)
                keda_backlog_source_up
              )
            )
          )
        for: 5m
        keep_firing_for: 2m
        labels:
          severity: warning
      - alert: KedaBacklogSourceNeverSeen
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,source=%q" $labels.cluster $labels.source }}{{ $cluster := printf "cluster=%q" $labels.cluster }}The exporter{{ with $labels.cluster }} in cluster {{ . }}{{ end }} cannot read {{ $labels.source }}{{ range print `group by (reason) (keda_backlog_source_status{` $this `})` | query }} ({{ .Labels.reason }}){{ end }}.{{ range print `count(group by (workload_namespace, workload_kind, workload) (keda_backlog_verdict{reason="unknown", ` $cluster `}))` | query }} Workloads without a verdict: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `count(group by (workload_namespace, workload_kind, workload) (keda_backlog_verdict{reason="trigger_failing", ` $cluster `}))` | query }} Workloads whose trigger fails: {{ printf "%.0f" .Value }}.{{ end }}
            First step: {{ if eq $labels.source "keda" }}Turn on KEDA's metrics, with prometheus.operator.enabled=true in its Helm chart.{{ else }}Give the exporter access; its status page says what is missing.{{ end }} Do not read missing numbers as zero.
          summary: The exporter has never been able to read a source, or has lost CloudWatch.
        expr: |-
          group by (cluster, source) (
            (
              max by (cluster, namespace, source) (keda_backlog_source_up) == 0
              unless on (cluster, namespace, source)
              source:keda_backlog_lost:info
            )
            or on (cluster, source)
            (
              ALERTS{alertname="KedaBacklogSourceNeverSeen", alertstate="firing"}
              and on (cluster)
              (
                last_over_time(keda_backlog_source_up[1h])
                unless on (cluster, namespace)
                keda_backlog_source_up
              )
            )
          )
        for: 10m
        keep_firing_for: 2m
        labels:
          severity: warning
      - alert: KedaBacklogPausedWithBacklog
        annotations:
          description: |-
            {{ $this := printf "cluster=%q,workload_namespace=%q,workload_kind=%q,workload=%q" $labels.cluster $labels.workload_namespace $labels.workload_kind $labels.workload }}{{ $paused := print `keda_backlog_verdict{reason="paused", ` $this `}` | query }}{{ $labels.workload_kind }} {{ $labels.workload_namespace }}/{{ $labels.workload }}: {{ if $paused }}Scaling is paused on purpose.{{ else }}The exporter cannot yet confirm that this has ended.{{ range print `group by (reason) (keda_backlog_verdict{` $this `})` | query }} The verdict is now {{ .Labels.reason }}.{{ end }}{{ end }}
            Backlog: {{ range print `max(keda_backlog_messages{` $this `})` | query }}{{ printf "%.0f" .Value }}{{ else }}unknown{{ end }}{{ range print `round(60 * max(keda_backlog_growth_messages_per_second{` $this `}), 0.1) != 0` | query }} ({{ printf "%+.1f" .Value }} a minute){{ end }}.{{ range print `max(keda_backlog_slots{state="running", ` $this `})` | query }} Slots working: {{ printf "%.0f" .Value }}{{ range print `max(keda_backlog_slots_limit{` $this `})` | query }} of at most {{ printf "%.0f" .Value }}{{ end }}.{{ end }}{{ range print `max(keda_backlog_slots_suggested{` $this `})` | query }} Slots that would meet the objective: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="failed", ` $this `}[10m])) > 0` | query }} Jobs in 10m: about {{ printf "%.0f" .Value }} failed{{ range print `max(increase(keda_backlog_jobs_finished_total{outcome="succeeded", ` $this `}[10m]))` | query }}, {{ printf "%.0f" .Value }} succeeded{{ end }}.{{ end }}{{ range print `sum(max by (queue) (keda_backlog_dead_letter_messages{` $this `})) > 0` | query }} Dead letters: {{ printf "%.0f" .Value }}.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_success_timestamp_seconds{` $this `}))` | query }} Last success: {{ humanizeDuration .Value }} ago.{{ end }}{{ range print `floor(time() - max(keda_backlog_last_rollout_timestamp_seconds{` $this `})) < 3600` | query }} Last rollout: {{ humanizeDuration .Value }} ago.{{ end }}{{ if $paused }}
            First step: Resume when ready. Do not leave it paused past the queue's retention.{{ else }}{{ end }}
          explain: keda-backlog-exporter explain -n {{ $labels.workload_namespace | reReplaceAll
            `[^\pL\pN._-]` `\$0` }} {{ $labels.workload_kind | toLower }}/{{ $labels.workload
            | reReplaceAll `[^\pL\pN._-]` `\$0` }}
          summary: A workload has long been paused while messages wait.
        expr: |-
          label_replace(workload:keda_backlog_owner:info, "namespace", "$1", "workload_namespace", "(.+)")
          and on (cluster, workload_namespace, workload_kind, workload)
          (
            (
              keda_backlog_verdict{reason="paused"}
              and on (cluster, workload_namespace, workload_kind, workload)
              last_over_time(workload:keda_backlog_waiting_messages:max[10m]) > 0
            )
            or on (cluster, workload_namespace, workload_kind, workload)
            (
              ALERTS{alertname="KedaBacklogPausedWithBacklog", alertstate="firing"}
              and on (cluster, workload_namespace, workload_kind, workload)
              workload:keda_backlog_unsettled:info
            )
          )
        for: 30m
        keep_firing_for: 2m
        labels:
          severity: info
