import * as v from 'valibot'
import type { CallKind } from '../protocol/dialect.ts'
import type { Comparison } from '../result/comparison.ts'
import type { Entry } from '../result/entry.ts'
import {
  byMetric,
  CALL_METRICS,
  type ComparedMetric,
  METRIC_NAMES,
  type MetricName,
  RUN_METRICS,
} from '../result/metrics.ts'
import type { NoticeCode, WarningCode } from '../result/remarks.ts'
import type { Subject } from '../result/subject.ts'
import type { SweepResult } from '../result/sweep.ts'
import { type BenchmarkResult, RESULT_VERSION } from '../result/types.ts'
import { asObject } from '../support/json.ts'
import {
  failureEntries,
  knownConditions,
  maybeNumber,
  maybeText,
  number,
  openName,
  remarks,
  steps,
  texts,
} from './schemas.ts'
import { type Format, parseVersioned } from './versioned.ts'

const timedBy = v.nullable(v.picklist(['server', 'client']))
const metricName = openName<MetricName>()
const verdict = v.picklist(['regressed', 'inconclusive', 'improved', 'unchanged'])
const warnings = remarks<WarningCode>()
const notices = v.optional(remarks<NoticeCode>(), () => [])
const failure = v.nullable(v.looseObject(failureEntries))

/** What is newer than the file was not measured. */
const measured = <Schema extends v.GenericSchema>(schema: Schema) => v.nullish(schema, null)

export const conditionsSchema = v.looseObject({
  ...knownConditions,
  servedModel: maybeText,
  runs: number,
  callsPerRun: maybeNumber,
  promptTokens: maybeNumber,
  task: maybeText,
  maxErrorRate: number,
  timedBy: v.looseObject({ tokPerSec: timedBy, ttftMs: timedBy }),
  source: v.picklist(['live', 'replay', 'fake', 'import']),
  partial: v.boolean(),
})

const stats = v.looseObject({
  ...v.entriesFromList(['n', 'min', 'max', 'mean', 'median', 'p5', 'p90', 'p95', 'p99', 'p999'], number),
  spread: maybeNumber,
})

const timelineCall = v.looseObject({
  step: v.string(),
  kind: openName<CallKind>(),
  model: maybeText,
  ...v.entriesFromList(['startMs', 'endMs', 'chunks', 'lagMs'], number),
  ...v.entriesFromList(
    ['firstOutputMs', 'lastOutputMs', 'promptTokens', 'cachedTokens', 'outputTokens', 'costUsd'],
    maybeNumber,
  ),
  ...v.entriesFromList(['streamed', 'sampled'], v.boolean()),
  error: failure,
  fake: v.nullable(v.picklist(['paced', 'scaled'])),
})

const run = v.looseObject({
  run: number,
  input: maybeNumber,
  ...byMetric(RUN_METRICS, () => measured(number)),
  error: failure,
  unseen: texts,
  timeline: v.array(timelineCall),
})

const resultFields = v.looseObject({
  formatVersion: number,
  name: maybeText,
  conditions: conditionsSchema,
  samples: v.array(
    v.looseObject({
      run: number,
      ...byMetric(CALL_METRICS, () => measured(number)),
      gapsMs: v.custom<number[]>((gaps) => Array.isArray(gaps) && gaps.every(Number.isFinite)),
      finishReason: maybeText,
      cut: v.boolean(),
      cold: v.nullable(v.boolean()),
      model: measured(v.string()),
      step: measured(v.string()),
      startMs: measured(number),
    }),
  ),
  runs: v.optional(v.array(run), () => []),
  steps: v.optional(steps, () => []),
  errors: v.array(v.looseObject({ run: number, ...failureEntries })),
  errorRate: maybeNumber,
  stats: v.looseObject(byMetric(METRIC_NAMES, () => measured(stats))),
  totals: v.looseObject(
    v.entriesFromList(['tokPerSec', 'callsPerSec', 'costUsd', 'energyJ', 'joulesPerToken'], measured(number)),
  ),
  warnings,
  notices,
})

/** Samples once had no model of their own. It is the result's, unless that names several. */
function withSampleModels(stored: BenchmarkResult): BenchmarkResult {
  const { model } = stored.conditions
  if (stored.runs.length === 0 && !model?.includes(' + ')) for (const sample of stored.samples) sample.model ??= model
  return stored
}

const result: v.GenericSchema<unknown, BenchmarkResult> = v.pipe(
  resultFields,
  v.transform((stored) => withSampleModels(stored)),
)

const comparison: v.GenericSchema<unknown, Comparison> = v.looseObject({
  formatVersion: number,
  name: maybeText,
  base: result,
  head: result,
  changed: texts,
  differences: texts,
  pairs: number,
  verdict,
  metrics: v.record(
    openName<ComparedMetric>(),
    v.looseObject({
      change: maybeNumber,
      interval: v.nullable(v.tuple([number, number])),
      verdict,
      base: maybeNumber,
      head: maybeNumber,
      pairs: number,
      tolerance: number,
      stalls: v.looseObject({ base: number, head: number, significant: v.boolean() }),
      pairsNeeded: maybeNumber,
    }),
  ),
  explanation: maybeText,
  snapshot: v.nullable(
    v.looseObject({ path: v.string(), state: v.picklist(['written', 'updated', 'identical', 'raced']) }),
  ),
  warnings,
  notices,
})

const sweep: v.GenericSchema<unknown, SweepResult> = v.pipe(
  v.looseObject({
    formatVersion: number,
    name: maybeText,
    option: v.string(),
    values: v.array(v.union([number, v.string(), v.null()])),
    results: v.array(result),
    withinBudget: v.nullable(v.array(v.boolean())),
    highestLoad: maybeNumber,
  }),
  v.check(({ values, results }) => values.length === results.length),
)

const subject: v.GenericSchema<unknown, Subject> = v.lazy((value) =>
  'verdict' in asObject(value) ? comparison : 'results' in asObject(value) ? sweep : result,
)

const entry: v.GenericSchema<unknown, Entry> = v.looseObject({
  file: maybeText,
  test: maybeText,
  attempt: number,
  subject: v.nullable(subject),
  checks: v.array(
    v.looseObject({
      state: v.picklist(['pass', 'fail', 'notice']),
      text: v.string(),
      place: v.optional(v.string()),
      part: v.optional(number),
      line: v.optional(v.looseObject({ metric: metricName, value: number })),
      history: v.optional(
        v.array(v.looseObject({ metric: metricName, past: v.array(number), now: number, limit: maybeNumber })),
      ),
    }),
  ),
})

const remedy = 'Restore it, or measure again.'

const resultFormat: Format<BenchmarkResult> = {
  noun: 'saved benchmark result',
  version: RESULT_VERSION,
  schema: result,
  remedy,
}

export const subjectFormat: Format<Subject> = { noun: 'saved result', version: RESULT_VERSION, schema: subject, remedy }

/** What a reporter's `json` option writes. */
export const reportFormat: Format<{ entries: Entry[] }> = {
  noun: 'saved report',
  version: 1,
  schema: v.looseObject({ entries: v.array(entry) }),
  remedy,
}

export const parseResult = (value: unknown, name: string): BenchmarkResult => parseVersioned(resultFormat, value, name)

export const parseSubject = (value: unknown, name: string): Subject => parseVersioned(subjectFormat, value, name)

export const parseReport = (value: unknown, name: string): Entry[] => parseVersioned(reportFormat, value, name).entries
