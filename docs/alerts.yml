# Prometheus alert rules for wakeline, scraped as the job `wakeline`. See operating.md.
# Route them to a receiver other than wakeline: they fire when it cannot page for itself.
groups:
  - name: wakeline
    rules:
      - alert: WakelineDown
        expr: up{job="wakeline"} == 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: wakeline does not answer. Read its log.
      - alert: WakelineUnhealthy
        expr: wakeline_unhealthy == 1
        for: 5m
        labels: { severity: page }
        annotations:
          summary: wakeline is {{ $labels.problem }}. Run `wakeline status`.
      - alert: WakelineCannotPost
        expr: wakeline_oldest_post_age_seconds > 900
        labels: { severity: page }
        annotations:
          summary: A post has waited for over 15 minutes. Run `wakeline queue`.
      - alert: WakelineHasParkedWork
        expr: wakeline_messages{state="parked"} + wakeline_posts{state="parked"} > 0
        for: 1d
        labels: { severity: ticket }
        annotations:
          summary: Work has been parked for a day. Run `wakeline queue`, then retry or cancel it.
      - alert: WakelinePostsAreSlow
        expr: >
          histogram_quantile(0.9, rate(wakeline_post_seconds_bucket{kind="answer"}[30m])) > 30
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: Over a tenth of answers take more than 30 s to reach Slack.
      - alert: WakelineNearsItsCap
        expr: sum without (agent) (wakeline_spend_today_dollars) > 0.8 * wakeline_spend_cap_dollars
        labels: { severity: ticket }
        annotations:
          summary: Agents have spent over 80% of today's cap. Run `wakeline spend`.
