import { existsSync } from 'node:fs'
import * as v from 'valibot'
import type { CallKind } from '../protocol/dialect.ts'
import type { Failure } from '../protocol/exchange.ts'
import type { Fingerprint } from '../protocol/prompt/fingerprint.ts'
import type { RawCall } from '../result/call.ts'
import type { ComparedMetric } from '../result/metrics/metrics.ts'
import type { RankingRule } from '../result/ranking.ts'
import type { Run } from '../result/run.ts'
import type { Setup } from '../result/setup.ts'
import type { NoticeCode } from '../result/warnings/codes.ts'
import { decodeText } from '../support/decode-text.ts'
import { fail } from '../support/errors.ts'
import { asObject, isObject, parseJson } from '../support/json.ts'
import { plain } from '../support/text.ts'
import { hashLarge } from './files/large-json.ts'
import { MAX_FILE_BYTES, MAX_TEXT_BYTES, readBytes } from './files/text-file.ts'
import { type Format, parseVersioned, readStored, refuseNewer } from './files/versioned.ts'
import { writeJson } from './files/write-json.ts'
import { groupCallsIntoRuns } from './recording-migrations.ts'
import { sweptValues } from './results.ts'
import {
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

/** The runs behind one result. A comparison has two tracks, and a sweep one for each value. */
export interface Track {
  /** The comparison's side or the sweep's value. It is `null` if there is only one track. */
  label: string | null
  request: Fingerprint
  setup: Setup
  /** In the order in which they began. An app's warm-up runs are included, since a replay repeats them too. */
  runs: Run<RawCall>[]
}

export interface RecordingNotes {
  /** Whether a comparison ran to its limit, instead of stopping at an interim analysis. */
  lastLook?: boolean
  /** The version of the decision rule that the comparison used. @default 1 */
  ruleVersion?: number
  ranking?: RankingRule
}

export interface Recording extends RecordingNotes {
  formatVersion: number
  kind: 'recording'
  of: 'benchmark' | 'compare' | 'sweep' | 'observe' | 'rank'
  keepText: boolean
  tracks: Track[]
}

export const RECORD_AGAIN = "Record it again with INFERENCE_BUDGET_SOURCE=record, or source: 'record'."

const fingerprint = v.record(v.string(), v.union([v.string(), number, v.boolean(), v.null()]))
const failure = v.optional(v.looseObject(failureEntries))
const clientError = v.optional(
  v.looseObject({ name: v.string(), code: v.optional(v.string()), byApp: v.optional(v.boolean()) }),
)
const isRead = (read: unknown) => Array.isArray(read) && v.is(number, read[0]) && typeof read[1] === 'string'

const reads = v.custom<[number, string][]>((list) => Array.isArray(list) && list.every(isRead))

const otherCall = v.looseObject({
  request: fingerprint,
  status: maybeNumber,
  contentType: v.string(),
  headers: v.record(v.string(), v.string()),
  endMs: number,
  failure,
  clientError,
  encoding: v.optional(v.literal('base64')),
  reads,
})

const call = v.looseObject({
  listed: v.nullable(v.boolean()),
  maxTokens: maybeNumber,
  readings: v.record(v.string(), maybeNumber),
  request: v.optional(fingerprint),
  place: v.optional(v.looseObject({ kind: openName<CallKind>(), model: maybeText, step: v.string() })),
  mark: v.optional(
    v.looseObject({
      ...rowEntries,
      row: number,
      ...v.entriesFromList(['askedPromptTokens', 'askedOutputTokens'], v.optional(number)),
    }),
  ),
  ...v.entriesFromList(['ignored', 'unsized'], v.optional(v.boolean())),
  failure,
  exchange: v.looseObject({
    path: v.string(),
    streamed: v.boolean(),
    status: maybeNumber,
    contentType: v.string(),
    startMs: number,
    endMs: number,
    lagMs: number,
    failure,
    clientError,
    abandoned: v.optional(v.boolean()),
    ...v.entriesFromList(['headMs', 'lateMs'], v.optional(number)),
    fake: v.optional(v.picklist(['paced', 'scaled'])),
    twin: v.optional(v.looseObject({ fit: v.string(), outside: v.optional(v.string()) })),
    reads,
  }),
})

const app = v.looseObject({
  startMs: number,
  endMs: maybeNumber,
  firstByteMs: maybeNumber,
  ...v.entriesFromList(['input', 'brokeMs', 'serverCpuMs'], v.optional(number)),
  inputHash: v.optional(v.string()),
  error: failure,
  others: v.optional(v.array(otherCall)),
  ...v.entriesFromList(['unseen', 'outside'], v.optional(texts)),
  ...v.entriesFromList(['unread', 'discarded', 'streamsThrough'], v.optional(v.boolean())),
})

const run = v.looseObject({ number, calls: v.array(call), app: v.optional(app) })

const setup = v.looseObject({
  ...knownConditions,
  askedContextLength: maybeNumber,
  warmLoadMs: maybeNumber,
  loopback: v.boolean(),
  observed: v.boolean(),
  mixed: texts,
  aliases: v.optional(texts),
  capture: v.optional(v.looseObject({ settleMs: number, lateRoutes: texts, ownRoutes: texts })),
  ...v.entriesFromList(['cpuLack', 'failedWarmUp'], v.optional(v.string())),
  batches: v.optional(v.boolean()),
  share: v.optional(v.looseObject({ of: v.string(), clockZeroAt: number })),
  steps: v.optional(steps),
  notices: v.optional(remarks<NoticeCode>()),
})

const format: Format<Recording & { checksum: string }> = {
  noun: 'recording',
  version: 2,
  migrations: { 1: groupCallsIntoRuns },
  remedy: `Restore it from version control. Or: ${RECORD_AGAIN}`,
  schema: v.looseObject({
    formatVersion: number,
    kind: v.literal('recording'),
    of: v.picklist(['benchmark', 'compare', 'sweep', 'observe', 'rank']),
    checksum: v.string(),
    keepText: v.boolean(),
    lastLook: v.optional(v.boolean()),
    ruleVersion: v.optional(number),
    ranking: v.optional(
      v.looseObject({
        names: texts,
        tolerance: number,
        ...v.partial(
          v.object({ by: openName<ComparedMetric>(), runs: number, option: v.string(), values: sweptValues }),
        ).entries,
      }),
    ),
    tracks: v.pipe(
      v.array(v.looseObject({ label: maybeText, request: fingerprint, setup, runs: v.array(run) })),
      v.minLength(1),
    ),
  }),
}

/** Hashes one run at a time. Runs are nested four levels deep in a recording. */
const takeChecksum = (recording: object) => hashLarge(recording, 4)

/**
 * Validates a recording. The checksum covers the parsed JSON before any migration, including unknown fields, so
 * reformatting the file or changing its line endings does not invalidate it.
 */
export function parseRecording(value: unknown, name: string): Recording {
  const { checksum, ...recording } = parseVersioned(format, value, name)
  if (checksum === takeChecksum({ ...asObject(value), checksum: undefined })) return recording
  return fail(`${name} was edited after it was recorded, so its numbers are no longer measurements. ${format.remedy}`)
}

export function readRecording(path: string): Recording {
  if (!existsSync(path)) {
    fail(`There is no recording at ${plain(path)}. Make one with INFERENCE_BUDGET_SOURCE=record, or source: 'record'.`)
  }
  return parseRecording(readStored(format, path), plain(path))
}

/** Throws if recording to `path` would overwrite another kind of file. A damaged recording may be replaced. */
export function checkReplaceable(path: string): void {
  if (!existsSync(path)) return
  const bytes = readBytes(path, MAX_FILE_BYTES)
  const text = decodeText(bytes.subarray(0, MAX_TEXT_BYTES))
  const value = bytes.length > MAX_TEXT_BYTES ? readStored(format, path) : parseJson(text)
  refuseNewer(format, value, plain(path))
  const isRecording = isObject(value) ? value.kind === 'recording' : /^\s*(\{\s*("formatVersion"|$)|<{7}|$)/.test(text)
  if (!isRecording)
    fail(`${plain(path)} is not a recording, so it was not replaced. Choose another path, or delete it.`)
}

/** The calls that count as samples or errors in a track's result. */
export const measuredCalls = ({ runs }: Track): RawCall[] =>
  runs.flatMap(({ number, calls }) => (number > 0 ? calls.filter(({ ignored }) => !ignored) : []))

/** The failures (`undefined` for a success) of the measured calls, of the non-generating calls, and of the runs. */
function listOutcomes(track: Track): (Failure | undefined)[][] {
  const runs = track.runs.filter(({ number }) => number > 0)
  const others = runs.flatMap(({ calls }) => calls.filter(({ place }) => place && place.kind !== 'generation'))
  return [
    measuredCalls(track).map(({ failure }) => failure),
    others.map(({ failure }) => failure),
    runs.map(({ app }) => app?.error),
  ]
}

const highestErrorRate = ({ tracks }: Recording) =>
  Math.max(
    ...tracks.flatMap(listOutcomes).map((outcomes) => outcomes.filter(Boolean).length / Math.max(1, outcomes.length)),
  )

const isErrorStatus = (status: number) => status >= 400

/** Statuses that mean an outage or refused access. Any other error, such as a 404, may be a normal answer. */
const isOutage = (status: number) => status >= 500 || [401, 402, 403, 407, 408, 429].includes(status)

/** Counts the failures among the calls that `alsoRecord` names. Warm-ups count: a token is often fetched there. */
function findServiceFailures({ tracks }: Recording, isError: (status: number) => boolean) {
  const calls = tracks.flatMap(({ runs }) => runs.flatMap(({ app }) => app?.others ?? []))
  const failed = calls.filter(({ status, failure }) => failure || isError(status ?? 0))
  return { first: failed[0], rate: failed.length / Math.max(1, calls.length) }
}

/** Describes a failure that makes `recording` worse than `previous`, if there is one. */
function findWorseFailure(recording: Recording, previous: Recording, maxErrorRate: number): string | undefined {
  if (highestErrorRate(previous) > maxErrorRate) return undefined
  if (highestErrorRate(recording) > maxErrorRate)
    return recording.tracks.flatMap(listOutcomes).flat().find(Boolean)?.message ?? ''
  for (const isError of [isOutage, isErrorStatus]) {
    const { first, rate } = findServiceFailures(recording, isError)
    if (first && rate > Math.max(maxErrorRate, findServiceFailures(previous, isError).rate))
      return `${first.failure?.message ?? `HTTP ${first.status}`}, from a service in "alsoRecord"`
  }
  return undefined
}

function readIfValid(path: string): Recording | undefined {
  try {
    return readRecording(path)
  } catch {
    return undefined
  }
}

export function writeRecording(
  path: string,
  content: Omit<Recording, 'formatVersion' | 'kind'>,
  maxErrorRate: number,
): void {
  const recording: Recording = { formatVersion: format.version, kind: 'recording', ...content }
  const hasFailures = highestErrorRate(recording) > 0 || findServiceFailures(recording, isErrorStatus).first
  const previous = hasFailures && readIfValid(path)
  const failure = previous ? findWorseFailure(recording, previous, maxErrorRate) : undefined
  if (failure !== undefined) {
    fail(
      `Calls failed while recording (${plain(failure)}), so the good recording at ${plain(path)} was kept. To record the failures, raise maxErrorRate or delete that file.`,
    )
  }
  const { tracks, ...head } = recording
  writeJson(path, { ...head, checksum: takeChecksum(recording), tracks })
}
