# The .deb and the .rpm. packaging/dist sets the variables, and runs nfpm from the repository's root.
name: warren
version: ${VERSION}
arch: ${ARCH}
section: net
maintainer: Warren maintainers <maintainers@users.noreply.warren.example>
homepage: https://github.com/warren/warren
license: Apache-2.0
description: |-
  Message broker that takes RabbitMQ's place
  Warren speaks AMQP 0-9-1 and has RabbitMQ's HTTP API, command line tools and
  settings, in one static binary.
conflicts: [rabbitmq-server]
umask: 0o022

contents:
  - {src: "${TREE}/bin/*", dst: /usr/bin/, expand: true}
  - {src: "${TREE}/share/bash-completion/completions/*", dst: /usr/share/bash-completion/completions/, expand: true}
  - {src: "${TREE}/share/fish/vendor_completions.d/*", dst: /usr/share/fish/vendor_completions.d/, expand: true}
  - {src: "${TREE}/share/zsh/site-functions/*", dst: /usr/share/zsh/vendor-completions/, expand: true, packager: deb}
  - {src: "${TREE}/share/zsh/site-functions/*", dst: /usr/share/zsh/site-functions/, expand: true, packager: rpm}
  - {src: "${TREE}/share/doc/warren", dst: /usr/share/doc/warren, type: tree, expand: true}
  - {src: LICENSE, dst: /usr/share/doc/warren/copyright, packager: deb, file_info: {mode: 0o644}}
  - {dst: /etc/warren, type: dir, packager: rpm, file_info: {mode: 0o2750, group: warren}}
  - {src: packaging/warren.conf, dst: /etc/warren/warren.conf, type: config|noreplace, file_info: {mode: 0o644}}
  - {dst: /usr/lib/warren, type: dir}
  - {src: packaging/setup, dst: /usr/lib/warren/setup, file_info: {mode: 0o755}}
  - {src: packaging/warren.service, dst: /usr/lib/systemd/system/warren.service, file_info: {mode: 0o644}}
  - {src: warren.service, dst: /usr/lib/systemd/system/rabbitmq-server.service, type: symlink}

overrides:
  deb:
    depends: [init-system-helpers, passwd, procps]
    scripts: {postinstall: packaging/deb/postinst, preremove: packaging/deb/prerm, postremove: packaging/deb/postrm}
  rpm:
    depends: [shadow-utils, util-linux]
    scripts: {preinstall: packaging/rpm/pre, postinstall: packaging/rpm/post, preremove: packaging/rpm/preun, postremove: packaging/rpm/postun}

rpm:
  buildhost: reproducible
