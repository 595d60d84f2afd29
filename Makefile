# Each target installs what it needs beyond Rust, Go and micromamba. The lab needs Linux and root.

# Only the command line may aim a target at a real cluster, never a stray environment variable.
CONTEXT :=
CASE :=
DURATION := 30m
SEED := 1
SCHEDULES := 1000000
# Unexpanded, since a regular expression may hold a dollar sign.
override CASE := $(value CASE)
export CONTEXT CASE
WITH_LAB := $(if $(CONTEXT),,hack/with-lab)
# Most real clusters cache DNS answers for 30 s, and each handover to a new pod waits that out.
REAL_CACHE := LAB_DNS_CACHE=$${LAB_DNS_CACHE:-30}
SHORT_CACHE := LAB_DNS_CACHE=$${LAB_DNS_CACHE:-2}

.NOTPARALLEL:
.PHONY: help demo demo-down test lint unit check-chart check-alerts check-image e2e e2e-full simulate mutate clients soak bench check-packaging check-released audit generate

help:
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1|/p' Makefile | awk -F'|' '{ printf "make %-16s %s\n", $$1, $$2 }'

demo: ## Watch a certificate rotate under load, in the lab or with CONTEXT=kind-NAME
	@hack/demo/start

demo-down: ## Remove what the demo made
	@hack/demo/stop

test: lint unit check-chart check-alerts check-image e2e ## All that CI runs

lint: ## Format, lints, dependency policy and stale generated files
	hack/lint

unit: ## Unit, property and simulation tests
	hack/with-tools valkey -- cargo test --locked
	go test -C e2e ./bench/report ./clients

check-chart: ## What the chart renders and refuses
	hack/check-chart

check-alerts: ## When each alert fires, and where it links
	hack/check-alerts

check-image: ## Build the Dockerfiles on local bases and start the results
	hack/check-image

e2e: ## The quick end-to-end suite; takes CASE=regex and CONTEXT=name
	$(SHORT_CACHE) $(WITH_LAB) hack/e2e -test.short

e2e-full: ## Every end-to-end case, those that disturb the whole lab too
	$(if $(CONTEXT),,E2E_EXCLUSIVE=$${E2E_EXCLUSIVE-1}) $(REAL_CACHE) $(WITH_LAB) hack/e2e

simulate: ## A million simulated schedules; takes SCHEDULES=n
	SIM_SCHEDULES=$(SCHEDULES) SIM_PRIVATE_SCHEDULES=$$(($(SCHEDULES) / 20)) SIM_SENTINEL_SCHEDULES=$$(($(SCHEDULES) / 20)) \
	  SIM_FLEET=1000 cargo test --locked --profile sim --test sim -- --nocapture every_schedule literal a_whole_fleet

mutate: ## Take out each safety rule in turn, and see the simulator catch it
	hack/mutate-planner

clients: ## Client libraries, Celery and BullMQ through renewals, a CA change and a switchover
	hack/build-clients
	E2E_CLIENTS=$${CARGO_TARGET_DIR:-$$PWD/target}/clients/bin CASE='^TestClientLibraries' hack/with-lab hack/e2e

soak: ## Random changes and faults under load, in the lab; takes DURATION=30m and SEED=1
	E2E_SOAK=$(DURATION) E2E_SEED=$(SEED) CASE='^TestSoak$$' TIMEOUT=0 $(REAL_CACHE) hack/with-lab hack/e2e

bench: ## Measure a release build against its baselines on the lab; takes ROW=a,b and RUNS=5
	LAB_DNS_CACHE=0 hack/with-lab hack/bench
	$(if $(ROW),,cargo test --locked --release --test sim -- --ignored --nocapture planning_time)

check-packaging: ## The OLM bundle, the Argo CD health check, and each way to install
	go vet -C hack/packaging ./...
	hack/with-tools helm -- go test -C hack/packaging -count 1 ./...
	hack/check-cargo-install
	hack/with-lab hack/check-installs

check-released: ## The released commit's tests of the library, against today's
	hack/check-released-tests

audit: ## Look up the dependencies in the RustSec database, which is on GitHub
	hack/with-tools cargo-deny -- cargo-deny --locked check advisories

generate: ## Rewrite the CRDs, the chart's copy and deploy/ from their sources
	cargo build --locked --bin valkey-tls-operator
	for plural in valkeyclusters valkeys valkeypools valkeybackups valkeynodes; do \
	  cargo run --quiet -- crd $$plural > crds/$$plural.valkey.io.yaml || exit; done
	cargo run --quiet -- vendored-crds > vendored-crds/cert-manager.yaml
	hack/generate-manifests
