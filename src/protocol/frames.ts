import { createParser } from 'eventsource-parser'
import { asObject, parseJson } from '../support/json.ts'
import { bodyText, type Exchange } from './exchange.ts'

/** `json` never streams. */
export type Framing = 'ndjson' | 'sse' | 'json'

/** One line or event of an answer, with the time of the read that completed it. */
export interface Frame {
  atMs: number
  data: string
  event?: string
  /** The body ended before this frame's terminator, so the frame may be cut short. */
  unterminated?: boolean
}

/** Splits a body into frames. A body that is a single JSON value, such as an error, is one frame in any dialect. */
export function splitFrames(exchange: Exchange, framing: Framing): { frames: Frame[]; whole: boolean } {
  const opening = exchange.reads.find(([, text]) => text.trim())?.[1].trimStart()
  const mayBeWhole = framing === 'json' || (/^[{[]/.test(opening ?? '') && (framing === 'sse' || !exchange.streamed))
  if (mayBeWhole) {
    const data = bodyText(exchange)
    const atMs = exchange.reads.at(-1)?.[0] ?? 0
    if (parseJson(data) !== undefined) return { frames: [{ atMs, data }], whole: true }
  }
  return { frames: framing === 'sse' ? events(exchange) : lines(exchange), whole: false }
}

function lines({ reads }: Exchange): Frame[] {
  const frames: Frame[] = []
  let pending = ''
  for (const [atMs, text] of reads) {
    let start = 0
    for (let end = text.indexOf('\n'); end >= 0; end = text.indexOf('\n', start)) {
      const data = (pending + text.slice(start, end)).trim()
      if (data) frames.push({ atMs, data })
      pending = ''
      start = end + 1
    }
    pending += text.slice(start)
  }
  if (pending.trim()) frames.push({ atMs: reads.at(-1)?.[0] ?? 0, data: pending.trim(), unterminated: true })
  return frames
}

function events({ reads }: Exchange): Frame[] {
  const frames: Frame[] = []
  let atMs = 0
  let unterminated = false
  const bare: string[] = []
  const parser = createParser({
    onEvent: ({ event, data }) => void (data.trim() && frames.push({ atMs, event, data, unterminated })),
    onError({ field, value = '', line = '' }) {
      // Older llama-server builds report a failure in a field of their own, and Gemini as bare JSON.
      if (field === 'error') frames.push({ atMs, event: 'error', data: value })
      else bare.push(line)
    },
  })
  for (const read of reads) {
    atMs = read[0]
    parser.feed(read[1])
  }
  unterminated = true
  parser.feed('\n\n')
  const data = bare.join('\n')
  if (asObject(parseJson(data)).error) frames.push({ atMs, data })
  return frames
}

export const frameText = (framing: Framing, data: string, event?: string): string =>
  framing === 'ndjson' ? `${data}\n` : `${event ? `event: ${event}\n` : ''}data: ${data}\n\n`
