# The linter's dependencies stay out of Warren's own go.mod.
LINT := go tool -modfile=tools/go.mod golangci-lint

.PHONY: build check format vet lint cross test dist rootfs

build:
	CGO_ENABLED=0 go build -trimpath -o bin/warren ./cmd/warren

# All that CI checks, quickest first.
check: format vet lint cross test

format:
	@unformatted=$$(gofmt -l .) || exit; \
	test -z "$$unformatted" || { echo "run gofmt -w on:" $$unformatted >&2; exit 1; }

vet:
	go vet ./...

lint:
	$(LINT) run

cross:
	CGO_ENABLED=0 GOOS=linux GOARCH=amd64 go build ./...
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build ./...
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 go build ./...

# The race detector makes sync.Pool drop what it is given, so allocations are counted without it.
# Property-based tests draw the same cases each time; `make test RAPID_SEED=0` draws new ones.
export RAPID_SEED ?= 1

test:
	go test -race ./...
	go test -run WithoutAllocating ./internal/engine ./test/hotpath

# Archives, packages, checksums and the Homebrew formula, in dist/release. Too slow for CI.
dist:
	packaging/dist

# The container image's files, for `--build-context rootfs=dist/rootfs`.
rootfs:
	packaging/rootfs
