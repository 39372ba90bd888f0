# Alert rules for Prometheus. They expect Jobdeck's servers to be scraped as the job "jobdeck".
#
# Every server reports the work of all processes, so the rules take the maximum over servers and never the sum.
groups:
  - name: jobdeck
    rules:
      - alert: JobdeckDown
        expr: up{job="jobdeck"} == 0 or absent(up{job="jobdeck"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Jobdeck cannot be scraped{{ with $labels.instance }} at {{ . }}{{ end }}.
          description: Check that the server runs, and that Prometheus has a valid token.

      - alert: JobdeckStoreDown
        expr: jobdeck_store_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Jobdeck at {{ $labels.instance }} cannot reach its store.
          description: It can neither add nor start jobs. Its /readyz gives the cause.

      # Node's workers have no heartbeat, so an active job counts as a sign of one.
      - alert: JobdeckNoWorker
        expr: |
          max by (job, queue) (jobdeck_jobs{status="ready"}) > 0
          and max by (job, queue) (jobdeck_workers) == 0
          and max by (job, queue) (jobdeck_jobs{status="active"}) == 0
          and max by (job, queue) (jobdeck_queue_paused) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The queue {{ $labels.queue }} has jobs that are ready, and no worker.
          description: Nothing in it runs until a worker is started.

      - alert: JobdeckBacklogOld
        expr: |
          max by (job, queue) (jobdeck_backlog_age_seconds) > 15 * 60
          and max by (job, queue) (jobdeck_queue_paused) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A job in {{ $labels.queue }} has been due for {{ $value | humanizeDuration }}.
          description: The workers are not keeping up, or a limit holds it back. The job's page says which.

      - alert: JobdeckAttemptsFailing
        expr: |
          sum by (job, queue) (
            max by (job, queue, event) (increase(jobdeck_job_events_total{event=~"failed|terminated"}[10m]))
          )
          / (
            sum by (job, queue) (
              max by (job, queue, event) (increase(jobdeck_job_events_total{event=~"completed|failed|terminated"}[10m]))
            ) >= 5
          ) > 0.2
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: In {{ $labels.queue }}, {{ $value | humanizePercentage }} of the attempts fail.
          description: The Errors page groups them by cause.

      - alert: JobdeckJobsGaveUp
        expr: max by (job, queue) (increase(jobdeck_job_events_total{event="terminated"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: Jobs in {{ $labels.queue }} have given up.
          description: They have no retry left, and run again only if someone retries them.

      - alert: JobdeckQueueLeftPaused
        expr: max by (job, queue) (jobdeck_queue_paused) == 1
        for: 6h
        labels:
          severity: warning
        annotations:
          summary: The queue {{ $labels.queue }} has been paused for six hours.
          description: Its page says who paused it, and why.

      - alert: JobdeckUnreadableRows
        expr: max by (job, queue) (jobdeck_jobs{status="unreadable"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The queue {{ $labels.queue }} has rows that are not valid jobs.
          description: They never run. The queue's page lists each with its cause.
