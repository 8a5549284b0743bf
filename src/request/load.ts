// How much a plan sends, and when. Those defaults depend on its workload, so they wait until that is open.

import { DEFAULTS, MAX_RUNS } from '../engine/options.ts'
import { isScoring } from '../protocol/provider-names.ts'
import type { Notice } from '../result/warnings/codes.ts'
import { epochToNow, now } from '../support/clock.ts'
import { fail } from '../support/errors.ts'
import { count } from '../support/text.ts'
import { listArrivals } from '../workload/arrivals.ts'
import { Hold } from '../workload/hold.ts'
import { lineUp } from '../workload/line-up.ts'
import type { Listed, Material } from '../workload/material.ts'
import type { Writer } from '../workload/request.ts'
import { Schedule } from '../workload/schedule.ts'
import type { Plan } from './plan.ts'
import type { CallPlan } from './wording.ts'

export interface Load extends CallPlan {
  material: Material
  /** Its calls leave at the rows' own times. */
  isTimed: boolean
  /** Its rate is held for as long as it takes to show a queue. */
  isHeld: boolean
  /** It is a side of a comparison, which decides how many runs it needs. */
  isPaired?: true
  /** Each of its runs is one call on every stream. */
  batches?: true
}

/** A shard that begins later than this has missed the others. */
const MOST_LATE_MS = 1000

function countConversations({ material, runs }: Load, most: number): number {
  const conversations = material.conversations()
  let found = 0
  for (let taken = 0; taken < runs && found < most; found++) taken += conversations.next().value.length
  return found
}

function conflictIn(load: Load): string | undefined {
  const { given, material, isTimed, rate, runs, concurrency, shard, mode, endpoint, serverCpu } = load
  if (given.maxInFlight && !rate && !isTimed)
    return '"maxInFlight" caps the calls under "rate". Without it, use "concurrency".'
  if (isTimed && (mode !== 'warm' || serverCpu))
    return `these rows leave at their own times, and ${serverCpu ? '"serverCpu"' : `mode '${mode}'`} is for one call at a time. Pass concurrency: 1.`
  if (isTimed && runs > material.size)
    return `the workload has times for ${count(material.size, 'row')}, and not for ${runs}. Leave out "runs", or give a "rate".`
  const { sessions, chats, caps } = material.has
  if (endpoint && load.workload && (sessions || chats || (caps && isScoring(endpoint))))
    return `endpoint '${endpoint}' takes bare prompts, and this workload has more than that.`
  const streams = (rate || isTimed ? 1 : concurrency) * (shard?.count ?? 1)
  const conversations = countConversations(load, streams)
  if (conversations === streams) return undefined
  const what = count(conversations, conversations < runs ? 'conversation' : 'run')
  return `${what} cannot fill ${count(streams, 'stream')}${shard ? ` on ${count(shard.count, 'shard')}` : ''}. Raise "runs", which counts the calls of all streams together.`
}

function chooseRuns({ given, workload, runs, rate, durationMs, shard }: Plan, { size, turns = 1 }: Material): number {
  const inTime = durationMs && (rate ? Math.max(1, Math.round((rate * durationMs) / 1000)) : MAX_RUNS)
  if (inTime || given.runs) return Math.min(inTime || Infinity, given.runs ?? MAX_RUNS)
  return workload && size < Infinity ? size : runs * turns * (shard?.count ?? 1)
}

/** With `holds`, a rate whose length is not given is held for as long as it takes to judge it. */
export function planLoad(plan: Plan, material: Material, caller: string, holds = false): Load {
  const { given, rate, maxInFlight = DEFAULTS.maxInFlight } = plan
  const isTimed = material.has.times && !rate && !given.concurrency
  const isHeld = holds && !!rate && !given.runs && !plan.durationMs
  const runs = chooseRuns(plan, material)
  const load: Load = {
    ...plan,
    material,
    isTimed,
    isHeld,
    sharesPrefix: material.sharesPrefix,
    fillsCaps: material.has.lengths && material.has.caps,
    runs: isTimed && !given.runs ? material.size : runs,
    concurrency: isTimed ? maxInFlight : plan.concurrency,
  }
  const problem = conflictIn(load)
  return problem ? fail(`${caller}: ${problem}`) : load
}

function findStartMs({ startAt }: Load): number {
  if (startAt === undefined) return now()
  const lateMs = now() - epochToNow(startAt)
  if (lateMs > MOST_LATE_MS)
    fail(`"startAt" had passed ${Math.round(lateMs / 1000)} s before this machine was ready. Choose a later time.`)
  return epochToNow(startAt)
}

function describeRows({ material, shard, promptCache, workload, durationMs, isPaired }: Load, sent: number): Notice[] {
  const { size, notices = [] } = material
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

export function makeSchedule(load: Load, writer: Writer, signal: AbortSignal): Schedule {
  const { material, rate, runs, isTimed, durationMs, arrivals, shard, prompt, messages } = load
  const hold = rate && load.isHeld ? new Hold(rate) : undefined
  const block = hold?.block ?? Math.max(1, runs - 1)
  const moments = rate ? listArrivals(arrivals ?? 'poisson', rate, block, load.seed ?? 0) : undefined
  const timeOf = ({ atMs }: Listed) => (isTimed ? atMs : moments?.next().value)
  const hasMore = (taken: number) => hold?.hasMore(taken) ?? taken < runs
  return new Schedule({
    conversations: lineUp(material, { hasMore, timeOf, shard, untilMs: (isTimed && durationMs) || Infinity }),
    writer,
    length: (hold ? block + 1 : runs) / (shard?.count ?? 1),
    durationMs: rate || isTimed ? undefined : durationMs,
    findStartMs: () => findStartMs(load),
    hold,
    fingerprint: { prompt, messages, rate, workload: material.hash, arrivals, durationMs, shard },
    describe: (sent) => describeRows(load, sent),
    signal,
  })
}
