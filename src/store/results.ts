import * as v from 'valibot'
import { type Comparison, VERDICTS } from '../compare/types.ts'
import { byMetric, CALL_METRICS, METRIC_NAMES } from '../metrics/table.ts'
import type { Entry, Subject } from '../report/entry.ts'
import { type BenchmarkResult, WARNING_CODES } from '../result/types.ts'
import type { SweepResult } from '../run/sweep.ts'
import { asObject } from '../support/json.ts'
import { failureEntries, knownConditions, maybeNumber, maybeText, number, texts } from './schemas.ts'
import { parseVersioned } from './versioned.ts'

const timedBy = v.nullable(v.picklist(['server', 'client']))
const metricName = v.picklist(METRIC_NAMES)
const verdict = v.picklist(VERDICTS)
const warnings = v.array(v.object({ code: v.picklist(WARNING_CODES), message: v.string() }))

export const conditionsSchema = v.object({
  ...knownConditions,
  servedModel: maybeText,
  runs: number,
  callsPerRun: maybeNumber,
  promptTokens: maybeNumber,
  task: maybeText,
  maxErrorRate: number,
  timedBy: v.object({ tokPerSec: timedBy, ttftMs: timedBy }),
  source: v.picklist(['live', 'replay', 'fake', 'import']),
  partial: v.boolean(),
})

const stats = v.object({
  ...v.entriesFromList(['n', 'min', 'max', 'mean', 'median', 'p5', 'p90', 'p95', 'p99', 'p999'], number),
  spread: maybeNumber,
})

const result: v.GenericSchema<unknown, BenchmarkResult> = v.object({
  formatVersion: number,
  name: maybeText,
  conditions: conditionsSchema,
  samples: v.array(
    v.object({
      run: number,
      ...byMetric(CALL_METRICS, () => maybeNumber),
      gapsMs: v.custom<number[]>((gaps) => Array.isArray(gaps) && gaps.every(Number.isFinite)),
      finishReason: maybeText,
      cut: v.boolean(),
      cold: v.nullable(v.boolean()),
    }),
  ),
  errors: v.array(v.object({ run: number, ...failureEntries })),
  errorRate: maybeNumber,
  stats: v.object(byMetric(METRIC_NAMES, () => v.nullable(stats))),
  totals: v.object(
    v.entriesFromList(['tokPerSec', 'callsPerSec', 'costUsd', 'energyJ', 'joulesPerToken'], maybeNumber),
  ),
  warnings,
})

const comparison: v.GenericSchema<unknown, Comparison> = v.object({
  formatVersion: number,
  name: maybeText,
  base: result,
  head: result,
  changed: texts,
  differences: texts,
  pairs: number,
  verdict,
  metrics: v.record(
    v.picklist(CALL_METRICS),
    v.object({
      change: maybeNumber,
      interval: v.nullable(v.tuple([number, number])),
      verdict,
      base: maybeNumber,
      head: maybeNumber,
      pairs: number,
      tolerance: number,
      stalls: v.object({ base: number, head: number, significant: v.boolean() }),
      pairsNeeded: maybeNumber,
    }),
  ),
  explanation: maybeText,
  snapshot: v.nullable(v.object({ path: v.string(), state: v.picklist(['written', 'updated', 'identical', 'raced']) })),
  warnings,
})

const sweep: v.GenericSchema<unknown, SweepResult> = v.pipe(
  v.object({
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

const entry: v.GenericSchema<unknown, Entry> = v.object({
  file: maybeText,
  test: maybeText,
  attempt: number,
  subject: v.nullable(subject),
  checks: v.array(
    v.object({
      state: v.picklist(['pass', 'fail', 'notice']),
      text: v.string(),
      part: v.optional(number),
      line: v.optional(v.object({ metric: metricName, value: number })),
      history: v.optional(
        v.array(v.object({ metric: metricName, past: v.array(number), now: number, limit: maybeNumber })),
      ),
    }),
  ),
})

const remedy = 'Restore it, or measure again.'

export const parseResult = (value: unknown, name: string): BenchmarkResult =>
  parseVersioned({ noun: 'saved benchmark result', schema: result, remedy }, value, name)

export const parseSubject = (value: unknown, name: string): Subject =>
  parseVersioned({ noun: 'saved result', schema: subject, remedy }, value, name)

/** What a reporter's `json` option writes. */
export const parseReport = (value: unknown, name: string): Entry[] =>
  parseVersioned({ noun: 'saved report', schema: v.object({ entries: v.array(entry) }), remedy }, value, name).entries
