import { announceLibrary } from './test-scope/bridge.ts'

export { type FakeDaemon, fakeDaemon } from './fake/fake-daemon.ts'
export type { Fault } from './fake/fault-options.ts'
export type { FakeOptions, Profile, Reply } from './fake/options.ts'
export type { BaselineOptions } from './matchers/baseline.ts'
export type { CallSnapshotOptions } from './matchers/call-snapshot.ts'
export { benchmark } from './measure/benchmark.ts'
export { type CapacityOptions, capacity } from './measure/capacity.ts'
export { compare } from './measure/compare/compare.ts'
export type { CompareOptions, RevisionOptions, SideOptions } from './measure/compare/options.ts'
export { type FitOptions, fitProfile } from './measure/fit/fit-profile.ts'
export { merge } from './measure/merge.ts'
export { observe } from './measure/observe.ts'
export type { ObserveOptions, RequestBody } from './measure/observe-plan.ts'
export type { BenchmarkOptions } from './measure/options.ts'
export { select } from './measure/select.ts'
export { AbortError } from './measure/session.ts'
export { shouldSkip } from './measure/should-skip.ts'
export { type SweepOptions, sweep } from './measure/sweep.ts'
export {
  type DatasetOptions,
  dataset,
  synthetic,
  type TraceOptions,
  trace,
  type WorkloadRow,
  type WorkloadSource,
} from './measure/workloads.ts'
export type { ProviderName } from './protocol/provider-names.ts'
export { headline } from './report/headline.ts'
export type { Comparison, MetricChange, Verdict } from './result/comparison.ts'
export type { Price } from './result/cost.ts'
export type { MetricName, Metrics } from './result/metrics.ts'
export type { Progress } from './result/progress.ts'
export type { Notice, NoticeCode, Warning, WarningCode } from './result/remarks.ts'
export type { Selection } from './result/select.ts'
export type { FittedProfile } from './result/server-pace.ts'
export type { SweepResult } from './result/sweep.ts'
export type { TimelineCall } from './result/timeline.ts'
export type { BenchmarkResult, CallError, Conditions, RunResult, Sample, Totals } from './result/types.ts'
export type { Stats } from './stats/summary.ts'
export { type ImportOptions, measure, resultFrom } from './store/result-from.ts'
export { InferenceBudgetError } from './support/errors.ts'
export type { Budget } from './verdict/budget.ts'
export type { SyntheticOptions } from './workload/synthetic.ts'

// Outside a test runner this does nothing that can be observed.
announceLibrary()
