version: "2"

run:
  allow-serial-runners: true # wait for another run instead of failing

linters:
  default: standard
  enable:
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    errcheck:
      exclude-functions:
        - (*github.com/rabbitmq/amqp091-go.Channel).QueueDelete # deferred cleanup
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
  exclusions:
    presets:
      - std-error-handling # Close, Flush and printing
    rules:
      # Every AMQP method has one, and the interface documents it.
      - path: internal/wire/
        linters: [revive]
        text: exported method \w+\.ID should have comment

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
