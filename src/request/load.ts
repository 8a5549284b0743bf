// Decides how many calls a plan sends, and when. These defaults depend on the workload, so it is opened first.

import { DEFAULTS, MAX_RUNS } from '../engine/options.ts'
import { isScoring } from '../protocol/provider-names.ts'
import type { Setup } from '../result/setup.ts'
import type { Notice } from '../result/warnings/codes.ts'
import { epochToNow, now } from '../support/clock.ts'
import { fail } from '../support/errors.ts'
import { shortHash } from '../support/json.ts'
import { count } from '../support/text.ts'
import { listArrivals } from '../workload/arrivals.ts'
import { RateTest } from '../workload/rate-test.ts'
import type { RequestWriter } from '../workload/request-writer.ts'
import type { NumberedRow, RowSource } from '../workload/row-source.ts'
import { Schedule } from '../workload/schedule.ts'
import { selectConversations } from '../workload/select-conversations.ts'
import type { CallPlan } from './build-request.ts'
import { type Plan, pickRequest } from './plan.ts'

export interface LoadPlan extends CallPlan {
  rowSource: RowSource
  /** True if the calls are sent at the times that the rows give. */
  isTimed: boolean
  /** True for a rate test, which continues until it can tell whether a queue is growing. */
  isRateTest: boolean
  /** True for a side of a comparison, where the comparison decides the number of runs. */
  isPaired?: true
  /** True if each run is a batch with one call on every stream. */
  batches?: true
}

/** A shard that starts more than this late fails, because it would not overlap properly with the others. */
const MAX_LATE_START_MS = 1000

function countConversations({ rowSource, runs }: LoadPlan, most: number): number {
  const conversations = rowSource.conversations()
  let found = 0
  for (let taken = 0; taken < runs && found < most; found++) taken += conversations.next().value.length
  return found
}

const HOUR_MS = 3_600_000
/** A file whose times exceed these limits has the dates of a log, which are not meant as a schedule. */
const MAX_IDLE_MS = HOUR_MS
const MAX_SCHEDULE_MS = 24 * HOUR_MS

function findLongWait({ rowSource, runs }: LoadPlan): string | undefined {
  const conversations = rowSource.conversations()
  const hours = (ms: number) => count(Math.round(ms / HOUR_MS), 'hour')
  let lastMs = 0
  for (let taken = 0; taken < runs; ) {
    for (const { atMs = 0 } of conversations.next().value.slice(0, runs - taken)) {
      if (atMs - lastMs > MAX_IDLE_MS) return `no row is due for ${hours(atMs - lastMs)}`
      lastMs = Math.max(lastMs, atMs)
      taken++
    }
  }
  return lastMs > MAX_SCHEDULE_MS ? `sending them would take ${hours(lastMs)}` : undefined
}

function conflictIn(load: LoadPlan): string | undefined {
  const { given, rowSource, isTimed, rate, runs, concurrency, shard, mode, endpoint, serverCpu } = load
  if (given.maxInFlight && !rate && !isTimed)
    return '"maxInFlight" caps the calls under "rate". Without it, use "concurrency".'
  if (isTimed && (mode !== 'warm' || serverCpu))
    return `these rows leave at their own times, and ${serverCpu ? '"serverCpu"' : `mode '${mode}'`} is for one call at a time. Pass concurrency: 1.`
  if (isTimed && runs > rowSource.size)
    return `the workload has times for ${count(rowSource.size, 'row')}, and not for ${runs}. Leave out "runs", or give a "rate".`
  const longWait = isTimed && !load.durationMs && !Array.isArray(load.workload) && findLongWait(load)
  if (longWait)
    return `these rows are sent at the file's timestamps, and ${longWait}. Pass "concurrency" or "rate" to ignore the timestamps, or "durationMs" to follow them for that long. A trace also takes "speed".`
  const { sessions, chats, caps } = rowSource.has
  if (endpoint && load.workload && (sessions || chats || (caps && isScoring(endpoint))))
    return `endpoint '${endpoint}' takes bare prompts, and this workload has more than that.`
  const streams = (rate || isTimed ? 1 : concurrency) * (shard?.count ?? 1)
  const conversations = countConversations(load, streams)
  if (conversations === streams) return undefined
  const what = count(conversations, conversations < runs ? 'conversation' : 'run')
  return `${what} cannot fill ${count(streams, 'stream')}${shard ? ` on ${count(shard.count, 'shard')}` : ''}. Raise "runs", which counts the calls of all streams together.`
}

function chooseRuns({ given, workload, runs, rate, durationMs, shard }: Plan, { size, turns = 1 }: RowSource): number {
  const inTime = durationMs && (rate ? Math.max(1, Math.round((rate * durationMs) / 1000)) : MAX_RUNS)
  if (inTime || given.runs) return Math.min(inTime || Infinity, given.runs ?? MAX_RUNS)
  return workload && size < Infinity ? size : runs * turns * (shard?.count ?? 1)
}

/** With `testsRate`, a plan with a `rate` but no `runs` or `durationMs` becomes a rate test. */
export function planLoad(plan: Plan, rowSource: RowSource, caller: string, testsRate = false): LoadPlan {
  const { given, rate, maxInFlight = DEFAULTS.maxInFlight } = plan
  const isTimed = rowSource.has.times && !rate && !given.concurrency
  const isRateTest = testsRate && !!rate && !given.runs && !plan.durationMs
  const runs = chooseRuns(plan, rowSource)
  const load: LoadPlan = {
    ...plan,
    rowSource,
    isTimed,
    isRateTest,
    sharesPrefix: rowSource.sharesPrefix,
    fillsCaps: rowSource.has.lengths && rowSource.has.caps,
    runs: isTimed && !given.runs ? rowSource.size : runs,
    concurrency: isTimed ? maxInFlight : plan.concurrency,
  }
  const problem = conflictIn(load)
  return problem ? fail(`${caller}: ${problem}`) : load
}

function findStartMs({ startAt }: LoadPlan): number {
  if (startAt === undefined) return now()
  const lateMs = now() - epochToNow(startAt)
  if (lateMs > MAX_LATE_START_MS)
    fail(`"startAt" had passed ${Math.round(lateMs / 1000)} s before this machine was ready. Choose a later time.`)
  return epochToNow(startAt)
}

function describeRows(load: LoadPlan, sent: number): Notice[] {
  const { rowSource, shard, promptCache, workload, durationMs, isPaired } = load
  const { size, notices = [] } = rowSource
  const rows = count(size, workload ? 'row' : 'prompt')
  if (shard || size === Infinity || size === 1) return notices
  if (sent < size) {
    const remedy = ` To send each once, pass runs: ${size}${durationMs ? ' and no durationMs' : ''}.`
    const message = `Only ${sent} of the ${rows} were sent.${isPaired ? '' : remedy}`
    return [...notices, { code: 'unused-rows', message }]
  }
  const message = `The ${rows} were repeated for ${count(sent, 'call')}, and the cache may have kept them. Give more, or set promptCache: 'miss'.`
  return sent > size && promptCache === 'allow' ? [...notices, { code: 'repeated-rows', message }] : notices
}

export function makeSchedule(load: LoadPlan, writer: RequestWriter, signal: AbortSignal): Schedule {
  const { rowSource, rate, runs, isTimed, durationMs, arrivals, shard, prompt, messages } = load
  const rateTest = rate && load.isRateTest ? new RateTest(rate) : undefined
  const block = rateTest?.block ?? Math.max(1, runs - 1)
  const moments = rate ? listArrivals(arrivals ?? 'poisson', rate, block, load.seed ?? 0) : undefined
  const timeOf = ({ atMs }: NumberedRow) => (isTimed ? atMs : moments?.next().value)
  const hasMore = (taken: number) => rateTest?.hasMore(taken) ?? taken < runs
  return new Schedule({
    conversations: selectConversations(rowSource, {
      hasMore,
      timeOf,
      shard,
      untilMs: (isTimed && durationMs) || Infinity,
    }),
    writer,
    length: (rateTest ? block + 1 : runs) / (shard?.count ?? 1),
    durationMs: rate || isTimed ? undefined : durationMs,
    findStartMs: () => findStartMs(load),
    rateTest,
    fingerprint: { prompt, messages, rate, workload: rowSource.hash, arrivals, durationMs, shard },
    describe: (sent) => describeRows(load, sent),
    signal,
  })
}

/** Adds the workload and the load settings to a request's conditions. */
export function describeLoad(setup: Setup, load: LoadPlan, clockOffsetMs: number): Setup {
  const { rowSource, given, rate, isTimed, arrivals = 'poisson', durationMs, shard, startAt, batches } = load
  const promptHash = rowSource.hash ? shortHash([load.system, rowSource.hash, load.body?.tools]) : setup.promptHash
  return {
    ...setup,
    promptHash,
    workload: rowSource.label ?? null,
    sharedPrefix: rowSource.sharesPrefix,
    maxTokens: rowSource.has.caps ? (given.maxTokens ?? null) : setup.maxTokens,
    arrivals: isTimed ? 'recorded' : rate ? arrivals : null,
    durationMs: durationMs ?? null,
    shard: shard ? `${shard.index}/${shard.count}` : null,
    batches,
    share: shard && {
      of: shortHash([pickRequest(load), promptHash, rate, arrivals, durationMs, startAt]),
      clockZeroAt: -epochToNow(0) - clockOffsetMs,
    },
  }
}
