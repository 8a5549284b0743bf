// An app may close a call because it has read enough, or because the server stalled. Only a stall is a failure.

import { roundMs } from '../support/round-ms.ts'
import type { Output } from './answer.ts'
import type { Exchange } from './exchange.ts'

/** A silence is a stall if it is longer than `ms`, and than `gaps` times the longest earlier gap. */
const STALL = { ms: 100, gaps: 3 }
/** An app that closes a call this soon after the headers, before any output, never meant to read it. */
const HEADERS_ONLY_MS = 50

export const findLongestGap = (outputs: readonly Output[]): number =>
  outputs.reduce((longest, { atMs }, i) => Math.max(longest, atMs - (outputs[i - 1]?.atMs ?? atMs)), 0)

/** The time from the last output to the end of the call, minus this process's own event loop delay. */
export function measureSilence({ endMs, lagMs, headMs, reads }: Exchange, outputs: readonly Output[]): number {
  const sinceMs = outputs.at(-1)?.atMs ?? headMs ?? reads[0]?.[0] ?? 0
  return roundMs(Math.max(0, endMs - sinceMs - lagMs))
}

/** The timeout message for a call that the app closed during a stall, or `undefined` if there was no stall. */
export function describeStall(exchange: Exchange, outputs: readonly Output[]): string | undefined {
  const silenceMs = measureSilence(exchange, outputs)
  if (outputs.length === 0)
    return silenceMs > HEADERS_ONLY_MS
      ? `The app gave up after ${Math.round(exchange.endMs)} ms with no output.`
      : undefined
  if (silenceMs <= Math.max(STALL.ms, STALL.gaps * findLongestGap(outputs))) return undefined
  return `The app gave up on an answer that had been silent for ${Math.round(silenceMs)} ms.`
}
