import * as v from 'valibot'
import type { Comparison } from '../result/comparison.ts'
import type { Entry } from '../result/entry.ts'
import { type ComparedMetric, isMetric, type MetricName } from '../result/metrics/metrics.ts'
import { type Ranking, type RankingSweep, STANDINGS } from '../result/ranking.ts'
import type { Subject } from '../result/subject.ts'
import type { SweepResult } from '../result/sweep.ts'
import { type BenchmarkResult, RESULT_VERSION } from '../result/types.ts'
import { asObject } from '../support/json.ts'
import { historySchema } from './baseline.ts'
import { type Format, parseVersioned } from './files/versioned.ts'
import { notices, resultSchema, warnings } from './result-schema.ts'
import { amount, maybeNumber, maybeText, number, openName, texts } from './schemas.ts'

const metricName = openName<MetricName>()
const verdict = v.picklist(['regressed', 'inconclusive', 'improved', 'unchanged'])

const comparison: v.GenericSchema<unknown, Comparison> = v.looseObject({
  formatVersion: number,
  name: maybeText,
  base: resultSchema,
  head: resultSchema,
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
      tail: v.optional(
        v.looseObject({ base: number, head: number, values: v.tuple([number, number]), significant: v.boolean() }),
      ),
      pairsNeeded: maybeNumber,
    }),
  ),
  hasDefaultMetrics: v.optional(v.boolean()),
  explanation: maybeText,
  snapshot: v.nullable(
    v.looseObject({ path: v.string(), state: v.picklist(['written', 'updated', 'identical', 'raced']) }),
  ),
  revision: v.nullish(v.looseObject({ ref: v.string(), commit: maybeText }), null),
  warnings,
  notices,
})

export const sweptValues = v.array(v.union([number, v.string(), v.null()]))

const sweep: v.GenericSchema<unknown, SweepResult> = v.pipe(
  v.looseObject({
    formatVersion: number,
    name: maybeText,
    option: v.string(),
    values: sweptValues,
    results: v.array(resultSchema),
    withinBudget: v.nullable(v.array(v.boolean())),
    highestLoad: maybeNumber,
  }),
  v.check(({ values, results }) => values.length === results.length),
)

const ranking: v.GenericSchema<unknown, Ranking> = v.looseObject({
  ...v.entriesFromList(['formatVersion', 'tolerance', 'rounds'], number),
  name: maybeText,
  by: v.custom<ComparedMetric>((name) => typeof name === 'string' && isMetric(name)),
  best: texts,
  rows: v.array(
    v.looseObject({
      name: v.string(),
      result: resultSchema,
      ...v.entriesFromList(['value', 'ratio'], v.nullable(amount)),
      interval: v.nullable(v.tuple([amount, amount])),
      standing: v.picklist(STANDINGS),
      reason: maybeText,
    }),
  ),
})

const rankingSweep: v.GenericSchema<unknown, RankingSweep> = v.looseObject({
  formatVersion: number,
  name: maybeText,
  option: v.string(),
  values: sweptValues,
  rankings: v.array(ranking),
  best: texts,
})

/** Each kind of subject, by a field that only it has. */
const KINDS = { verdict: comparison, results: sweep, rows: ranking, rankings: rankingSweep }

const subject: v.GenericSchema<unknown, Subject> = v.lazy(
  (value) => Object.entries(KINDS).find(([field]) => field in asObject(value))?.[1] ?? resultSchema,
)

const entry: v.GenericSchema<unknown, Entry> = v.looseObject({
  file: maybeText,
  test: maybeText,
  attempt: number,
  subject: v.nullable(subject),
  baseline: v.optional(historySchema),
  checks: v.array(
    v.looseObject({
      state: v.picklist(['pass', 'fail', 'notice']),
      text: v.string(),
      place: v.optional(v.string()),
      items: v.optional(v.array(v.looseObject({ label: v.string(), text: v.string() }))),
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
  schema: resultSchema,
  remedy,
}

export const subjectFormat: Format<Subject> = { noun: 'saved result', version: RESULT_VERSION, schema: subject, remedy }

/** The file that a reporter's `json` option writes. */
export const reportFormat: Format<{ entries: Entry[] }> = {
  noun: 'saved report',
  version: 1,
  schema: v.looseObject({ entries: v.array(entry) }),
  remedy,
}

export const parseResult = (value: unknown, name: string): BenchmarkResult => parseVersioned(resultFormat, value, name)

export const parseSubject = (value: unknown, name: string): Subject => parseVersioned(subjectFormat, value, name)

export const parseReport = (value: unknown, name: string): Entry[] => parseVersioned(reportFormat, value, name).entries
