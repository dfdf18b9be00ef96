PREFIX ?= /usr/local
SHARE = $(DESTDIR)$(PREFIX)/share

$(BUILD)/help.%: $(BUILD)/envbuild scripts/render_help.py
	$(BUILD)/envbuild --help --json | python3 scripts/render_help.py $* >$@

.PHONY: install deb
install: all $(BUILD)/help.man $(BUILD)/help.bash $(BUILD)/help.zsh
	install -D -s $(BUILD)/envbuild $(DESTDIR)$(PREFIX)/bin/envbuild
	install -D $(BUILD)/envbuild-verify $(DESTDIR)$(PREFIX)/bin/envbuild-verify
	install -D -m 644 $(BUILD)/help.man $(SHARE)/man/man1/envbuild.1
	install -D -m 644 $(BUILD)/help.bash $(SHARE)/bash-completion/completions/envbuild
	install -D -m 644 $(BUILD)/help.zsh $(SHARE)/zsh/$(ZSH_FOLDER)/_envbuild
	install -D -m 644 -t $(SHARE)/envbuild share/manifest.schema.json $(wildcard share/clusters/*)
	install -D -m 644 -t $(SHARE)/doc/envbuild README.md LICENSE
	install -D -m 644 -t $(SHARE)/doc/envbuild/docs $(wildcard docs/*.md)

# Debian's zsh looks for its own packages' completions in another folder.
ZSH_FOLDER = $(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)

deb:
	rm -rf $(BUILD)/deb
	+@$(SUBMAKE) install PREFIX=/usr DESTDIR=$(BUILD)/deb
	sh scripts/make-deb.sh $(BUILD)/deb $(BUILD)
