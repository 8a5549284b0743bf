import type { Notice } from '../result/warnings/codes.ts'
import type { Row } from './row.ts'

export interface NumberedRow extends Row {
  /** The row's number, counted from 1. */
  row: number
  /** How many times the whole list of rows has been used before. */
  pass: number
}

/** A workload's rows, grouped into conversations. A row without a session is a conversation of one turn. */
export interface RowSource {
  /** The number of rows, or `Infinity` if they are generated on demand. */
  size: number
  /** Never ends: it starts again after the last conversation. */
  conversations(): Generator<NumberedRow[], never>
  /** The number of turns in each generated conversation. */
  turns?: number
  /** The row that warm-ups are based on. */
  warmUpRow: Row
  /** Makes the text of generated prompts differ from that of other workloads. */
  seed?: number
  /** Whether any row has `inputTokens`, `atMs`, `maxTokens`, `session`, or `messages` or `system`, in that order. */
  has: Record<'lengths' | 'times' | 'caps' | 'sessions' | 'chats', boolean>
  /** True if the prompts share prefixes on purpose. */
  sharesPrefix: boolean
  /** `label`, `hash` and `notices` are absent for a plain `prompt` or `messages` option. */
  label?: string
  hash?: string
  notices?: Notice[]
}

function* groupSessions(rows: readonly Row[]): Generator<NumberedRow[], never> {
  const sessions = new Map<string, number[]>()
  for (const [i, { session }] of rows.entries()) {
    if (session !== undefined && !sessions.get(session)?.push(i)) sessions.set(session, [i])
  }
  for (let pass = 0; ; pass++) {
    for (const [i, { session }] of rows.entries()) {
      const turns = (session !== undefined && sessions.get(session)) || [i]
      if (turns[0] === i) yield turns.map((at) => ({ ...rows[at], row: at + 1, pass }))
    }
  }
}

export function fromRows(rows: readonly Row[]): RowSource {
  return {
    size: rows.length,
    conversations: () => groupSessions(rows),
    warmUpRow: rows[0] ?? {},
    has: {
      lengths: rows.some(({ inputTokens }) => inputTokens !== undefined),
      times: rows.some(({ atMs }) => atMs !== undefined),
      caps: rows.some(({ maxTokens }) => maxTokens !== undefined),
      sessions: rows.some(({ session }) => session !== undefined),
      chats: rows.some(({ messages, system }) => messages !== undefined || system !== undefined),
    },
    sharesPrefix: rows.some(({ session, blocks }) => session !== undefined || blocks !== undefined),
  }
}

/** Keeps only the first turn of each conversation. */
export function withFirstTurns(rowSource: RowSource): RowSource {
  function* conversations(): Generator<NumberedRow[], never> {
    const all = rowSource.conversations()
    for (;;) yield all.next().value.slice(0, 1)
  }
  if (!rowSource.has.sessions) return rowSource
  const message = 'Only the first turn of each conversation was sent, so that both sides were asked the same.'
  return { ...rowSource, conversations, notices: [...(rowSource.notices ?? []), { code: 'unused-rows', message }] }
}
