# Read by build-deb, which sets the variables.
name: parquetfs
arch: ${ARCH}
version: ${VERSION}
section: utils
priority: optional
maintainer: The parquetfs maintainers <maintainers@parquetfs.invalid>
homepage: https://github.com/parquetfs/parquetfs
description: |
  show the files inside Parquet tables as ordinary files
  parquetfs mounts images, audio and other files that are stored in Parquet as a
  directory tree, through FUSE, and writes files back as content-chunked Parquet.
depends: [fuse3]
recommends: [ca-certificates]
suggests: [bash-completion]
contents:
  - {src: "${STAGE}/parquetfs", dst: /usr/bin/parquetfs, expand: true, file_info: {mode: 0755}}
  - {src: "${STAGE}/parquetfs.1.gz", dst: /usr/share/man/man1/parquetfs.1.gz, expand: true, file_info: {mode: 0644}}
  - {src: "${STAGE}/completion.bash", dst: /usr/share/bash-completion/completions/parquetfs, expand: true, file_info: {mode: 0644}}
  - {src: "${STAGE}/completion.zsh", dst: /usr/share/zsh/vendor-completions/_parquetfs, expand: true, file_info: {mode: 0644}}
  - {src: "${STAGE}/completion.fish", dst: /usr/share/fish/vendor_completions.d/parquetfs.fish, expand: true, file_info: {mode: 0644}}
  - {src: README.md, dst: /usr/share/doc/parquetfs/README.md, file_info: {mode: 0644}}
  - {src: CHANGELOG.md, dst: /usr/share/doc/parquetfs/CHANGELOG.md, file_info: {mode: 0644}}
  - {src: CONTRIBUTING.md, dst: /usr/share/doc/parquetfs/CONTRIBUTING.md, file_info: {mode: 0644}}
  - {src: docs, dst: /usr/share/doc/parquetfs/docs, type: tree}
