version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable: [errorlint, misspell, unconvert, unparam]
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
