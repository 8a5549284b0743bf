// What a measurement has to send, as conversations. A row that stands alone is a conversation of one turn.

import type { Notice } from '../result/warnings/codes.ts'
import type { Row } from './row.ts'

export interface Listed extends Row {
  /** Its place among the rows, from 1. */
  row: number
  /** How often all the rows have been used before. */
  pass: number
}

export interface Material {
  /** `Infinity` where rows are made up as they are needed. */
  size: number
  /** Endless: after the last comes the first again. */
  conversations(): Generator<Listed[], never>
  /** The turns of a made-up conversation. */
  turns?: number
  /** The row that a warm-up is modelled on. */
  spare: Row
  /** Sets the text of made-up prompts apart from another workload's. */
  seed?: number
  /** Some of its rows have a length in place of a text, their own times, a token cap, a session, or more than a bare prompt. */
  has: Record<'lengths' | 'times' | 'caps' | 'sessions' | 'chats', boolean>
  /** Its prompts share prefixes on purpose. */
  sharesPrefix: boolean
  /** These are absent for a plain `prompt` or `messages`. */
  label?: string
  hash?: string
  notices?: Notice[]
}

function* groupSessions(rows: readonly Row[]): Generator<Listed[], never> {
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

export function fromRows(rows: readonly Row[]): Material {
  return {
    size: rows.length,
    conversations: () => groupSessions(rows),
    spare: rows[0] ?? {},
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

/** The same rows, less those that would wait for an answer. */
export function withFirstTurns(material: Material): Material {
  function* conversations(): Generator<Listed[], never> {
    const all = material.conversations()
    for (;;) yield all.next().value.slice(0, 1)
  }
  if (!material.has.sessions) return material
  const message = 'Only the first turn of each conversation was sent, so that both sides were asked the same.'
  return { ...material, conversations, notices: [...(material.notices ?? []), { code: 'unused-rows', message }] }
}
