# Create the Slack app from this file: https://api.slack.com/apps > Create New App > From a manifest.
display_information:
  name: wakeline
  description: Talk to your coding agents. No message is lost, and none is answered twice.
  background_color: "#12304a"
features:
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  bot_user:
    display_name: wakeline
    always_online: false
  slash_commands:
    # Slack keeps /status for itself, and refuses a manifest that has it.
    - command: /agentstatus
      description: What needs you, what is working and what is waiting
    - command: /wake
      description: Retry now whatever is waiting, or give an agent a message
      usage_hint: "[agent] [text]"
      should_escape: true
    - command: /wakeline
      description: Any wakeline command
      usage_hint: help
      should_escape: true
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - channels:history
      - channels:read
      - chat:write
      - commands
      - files:read
      - files:write
      - groups:history
      - groups:read
      - im:history
      - im:read
      - im:write
      - mpim:history
      - mpim:read
      - reactions:write
      - users:read
settings:
  event_subscriptions:
    bot_events:
      - app_home_opened
      - app_mention
      - message.channels
      - message.groups
      - message.im
      - message.mpim
  interactivity:
    is_enabled: true
  org_deploy_enabled: false
  socket_mode_enabled: true
  token_rotation_enabled: false
