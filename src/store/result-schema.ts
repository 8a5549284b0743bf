import * as v from 'valibot'
import type { CallKind } from '../protocol/dialect.ts'
import { byMetric, CALL_METRICS, METRIC_NAMES, RUN_METRICS } from '../result/metrics/metrics.ts'
import type { BenchmarkResult, CallError } from '../result/types.ts'
import type { NoticeCode, WarningCode } from '../result/warnings/codes.ts'
import { callSummary } from './call-summary.ts'
import {
  callShape,
  failureEntries,
  knownConditions,
  maybeNumber,
  maybeText,
  number,
  openName,
  remarks,
  rowEntries,
  steps,
  texts,
} from './schemas.ts'

const timedBy = v.nullable(v.picklist(['server', 'client']))
export const warnings = remarks<WarningCode>()
export const notices = v.optional(remarks<NoticeCode>(), () => [])
const failure = v.nullable(v.looseObject(failureEntries))

/** A field that older files lack. It reads as `null`, which means not measured. */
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
  twin: measured(v.string()),
  pace: measured(v.literal('recorded')),
  partial: v.boolean(),
  priceList: v.optional(v.string()),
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
  ...v.entriesFromList(['superseded', 'background', 'newerRoute', 'edited'], v.optional(v.boolean())),
  fake: v.nullable(v.picklist(['paced', 'scaled'])),
})

const run = v.looseObject({
  run: number,
  input: maybeNumber,
  ...byMetric(RUN_METRICS, () => measured(number)),
  error: failure,
  brokeMs: measured(number),
  unseen: texts,
  cached: v.optional(v.boolean()),
  timeline: v.array(timelineCall),
})

const extent = v.looseObject(v.entriesFromList(['min', 'median', 'max'], number))

const shape = v.looseObject({ ...callShape(extent).entries, summary: v.optional(callSummary(extent)) })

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
      tag: measured(v.string()),
      ...v.entriesFromList(
        ['startMs', 'atMs', 'row', 'turn', 'askedPromptTokens', 'askedOutputTokens'],
        measured(number),
      ),
    }),
  ),
  runs: v.optional(v.array(run), () => []),
  steps: v.optional(steps, () => []),
  shape: measured(shape),
  errors: v.array(v.looseObject({ run: number, ...failureEntries, ...rowEntries })),
  unfinished: v.optional(
    v.array(
      v.looseObject({
        run: number,
        ...v.entriesFromList(['timedOut', 'failed'], v.boolean()),
        ...v.entriesFromList(['startMs', 'afterMs', 'firstOutputMs', 'longestGapMs', 'maxTokens'], maybeNumber),
      }),
    ),
  ),
  errorRate: maybeNumber,
  stats: v.looseObject(byMetric(METRIC_NAMES, () => measured(stats))),
  totals: v.looseObject(
    v.entriesFromList(
      ['tokPerSec', 'callsPerSec', 'sentPerSec', 'durationMs', 'costUsd', 'energyJ', 'joulesPerToken'],
      measured(number),
    ),
  ),
  share: v.optional(
    v.looseObject({
      of: v.string(),
      beganAt: number,
      lastSentMs: number,
      options: v.optional(v.record(v.string(), v.string())),
    }),
  ),
  warnings,
  notices,
})

/** Older files have no model on each sample. Fills in the result's model, unless the result mixes several. */
function withSampleModels(stored: BenchmarkResult): BenchmarkResult {
  const { model } = stored.conditions
  if (stored.runs.length === 0 && !model?.includes(' + ')) for (const sample of stored.samples) sample.model ??= model
  return stored
}

/** Older files give a timeout's duration only in its error message. */
const readTimeouts = (errors: CallError[]): BenchmarkResult['unfinished'] =>
  errors
    .filter(({ kind }) => kind === 'timeout')
    .map(({ run, message }) => ({
      run,
      startMs: null,
      afterMs: Number(/within ([\d.]+) ms/.exec(message)?.[1]) || null,
      timedOut: true,
      failed: true,
      firstOutputMs: null,
      longestGapMs: null,
      maxTokens: null,
    }))

export const resultSchema: v.GenericSchema<unknown, BenchmarkResult> = v.pipe(
  resultFields,
  v.transform((stored) =>
    withSampleModels({ ...stored, unfinished: stored.unfinished ?? readTimeouts(stored.errors) }),
  ),
)
