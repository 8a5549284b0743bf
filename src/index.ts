import { announceLibrary } from './test-scope/bridge.ts'

export type { ObserveOptions, RequestBody } from './app/plan.ts'
export { type Relay, type RelayOptions, startRelay } from './app/relay.ts'
export { benchmark } from './commands/benchmark.ts'
export { type CapacityOptions, capacity } from './commands/capacity.ts'
export { compare } from './commands/compare/compare.ts'
export type { CompareOptions, SideOptions } from './commands/compare/options.ts'
export { type FitOptions, fitProfile } from './commands/fit/fit-profile.ts'
export { merge } from './commands/merge.ts'
export { observe } from './commands/observe.ts'
export { type RankOptions, rank } from './commands/rank.ts'
export { select } from './commands/select.ts'
export { shouldSkip } from './commands/should-skip.ts'
export { type SweepOptions, sweep } from './commands/sweep.ts'
export { AbortError } from './engine/session.ts'
export { type FakeDaemon, fakeDaemon } from './fake/fake-daemon.ts'
export type { Fault } from './fake/fault-options.ts'
export type { FakeOptions, Profile, Reply } from './fake/options.ts'
export type { BaselineOptions } from './matchers/baseline.ts'
export type { CallSnapshotOptions } from './matchers/call-snapshot.ts'
export type { ProviderName } from './protocol/provider-names.ts'
export { headline } from './report/headline.ts'
export type { BenchmarkOptions } from './request/options.ts'
export {
  type DatasetOptions,
  dataset,
  synthetic,
  type TraceOptions,
  trace,
  type WorkloadRow,
  type WorkloadSource,
} from './request/workloads.ts'
export type { Selection } from './result/build/select.ts'
export type { Comparison, MetricChange, Verdict } from './result/comparison.ts'
export type { Price } from './result/metrics/cost.ts'
export type { MetricName, Metrics } from './result/metrics/metrics.ts'
export type { Progress } from './result/progress.ts'
export type { Ranking, RankingRow, RankingSweep } from './result/ranking.ts'
export type { FittedProfile } from './result/server-pace.ts'
export type { SweepResult } from './result/sweep.ts'
export type { TimelineCall } from './result/timeline.ts'
export type { BenchmarkResult, CallError, Conditions, RunResult, Sample, Totals } from './result/types.ts'
export type { Notice, NoticeCode, Warning, WarningCode } from './result/warnings/codes.ts'
export type { RevisionOptions } from './revision/options.ts'
export type { Stats } from './stats/summary.ts'
export { type ImportOptions, measure, resultFrom } from './store/result-from.ts'
export { InferenceBudgetError } from './support/errors.ts'
export type { Budget } from './verdict/budgets/budget.ts'
export type { SyntheticOptions } from './workload/synthetic.ts'

// Tells the test runner's set-up file that this test file uses the library. It has no effect outside a test runner.
announceLibrary()
