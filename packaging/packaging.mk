.PHONY: install uninstall deb

# They travel in the environment, so that no character in them needs quoting.
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)

install: all
	@packaging/install.sh $(BUILD)/bin

uninstall:
	@packaging/install.sh --remove

deb:
	@scripts/install-deps.sh build deb
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@packaging/make-deb.sh $(BUILD)
