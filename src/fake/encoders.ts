import type { Output } from '../providers/answer.ts'
import type { Dialect } from '../providers/dialects/dialect.ts'
import { frameText } from '../providers/frames.ts'
import { isoNow } from '../support/clock.ts'
import type { JsonObject } from '../support/json.ts'
import type { Script } from './script.ts'

export interface Asking {
  model: string
  path: string
  body: JsonObject
}

/** A script in one wire format: the frames of a stream, or one whole body. */
export interface Encoding {
  opening: string
  chunk(output: Output): string
  closing: string
  whole: JsonObject
}

type Encoder = (script: Script, asking: Asking) => Encoding

const textOf = ({ outputs }: Script, reasoning = false) =>
  outputs.flatMap((output) => (output.reasoning === reasoning ? output.text : [])).join('')

const wasCut = ({ finishReason }: Script) => /length|max_/.test(finishReason ?? '')

const unixTime = () => Math.floor(Date.parse(isoNow()) / 1000)

const line = (frame: JsonObject) => frameText('ndjson', JSON.stringify(frame))

const typed = (type: string, frame: JsonObject) => frameText('sse', JSON.stringify({ type, ...frame }), type)

const ollama: Encoder = (script, { model, path }) => {
  const head = { model, created_at: isoNow() }
  const content = (text: string, thinking?: string) =>
    path.endsWith('/chat') ? { message: { role: 'assistant', content: text, thinking } } : { response: text, thinking }
  const ns = (ms: number | null) => (ms === null ? undefined : Math.round(ms * 1e6))
  const { response, message, thinking, ...final } = script.final ?? {
    done_reason: wasCut(script) ? 'length' : 'stop',
    total_duration: ns(script.serverTotalMs),
    load_duration: ns(script.loadMs),
    prompt_eval_count: script.promptTokens ?? undefined,
    prompt_eval_cached_count: script.cachedTokens ?? undefined,
    prompt_eval_duration: ns(script.promptEvalMs),
    eval_count: script.outputTokens ?? undefined,
    eval_duration: ns(script.evalMs),
  }
  return {
    opening: '',
    chunk: ({ text, reasoning }) => line({ ...head, ...(reasoning ? content('', text) : content(text)), done: false }),
    closing: line({ ...head, ...content(''), ...final, done: true }),
    whole: { ...head, ...content(textOf(script), textOf(script, true) || undefined), ...final, done: true },
  }
}

const chat: Encoder = (script, { model, body }) => {
  const { promptTokens, cachedTokens, outputTokens, reasoningTokens, promptEvalMs, evalMs } = script
  const head = { id: 'chatcmpl-fake', created: unixTime(), model }
  const event = (frame: JsonObject) =>
    frameText('sse', JSON.stringify({ ...head, object: 'chat.completion.chunk', ...frame }))
  const delta = (content: JsonObject, finish_reason: string | null = null) =>
    event({ choices: [{ index: 0, delta: content, finish_reason }] })
  const finish_reason = wasCut(script) ? 'length' : 'stop'
  const usage =
    outputTokens === null
      ? undefined
      : {
          prompt_tokens: promptTokens ?? undefined,
          completion_tokens: outputTokens,
          total_tokens: (promptTokens ?? 0) + outputTokens,
          prompt_tokens_details: cachedTokens === null ? undefined : { cached_tokens: cachedTokens },
          completion_tokens_details: reasoningTokens === null ? undefined : { reasoning_tokens: reasoningTokens },
        }
  // Only a client of llama-server sends cache_prompt, and only llama-server answers with timings.
  const timings =
    body.cache_prompt === undefined || evalMs === null
      ? undefined
      : {
          cache_n: cachedTokens ?? 0,
          prompt_n: (promptTokens ?? 0) - (cachedTokens ?? 0),
          prompt_ms: promptEvalMs,
          predicted_n: outputTokens,
          predicted_ms: evalMs,
        }
  const wantsUsage = JSON.stringify(body.stream_options ?? {}).includes('"include_usage":true')
  return {
    opening: delta({ role: 'assistant', content: '' }),
    chunk: ({ text, reasoning }) => delta(reasoning ? { reasoning_content: text } : { content: text }),
    closing:
      delta({}, finish_reason) +
      (wantsUsage ? event({ choices: [], usage, timings }) : '') +
      frameText('sse', '[DONE]'),
    whole: {
      ...head,
      object: 'chat.completion',
      choices: [{ index: 0, message: { role: 'assistant', content: textOf(script) }, finish_reason }],
      usage,
      timings,
    },
  }
}

const responses: Encoder = (script, { model }) => {
  const { promptTokens, cachedTokens, outputTokens, reasoningTokens } = script
  const status = wasCut(script) ? 'incomplete' : 'completed'
  const head = { id: 'resp_fake', object: 'response', created_at: unixTime(), model }
  const place = { item_id: 'msg_fake', output_index: 0, content_index: 0 }
  const part = { type: 'output_text', text: textOf(script), annotations: [] }
  const item = { id: 'msg_fake', type: 'message', role: 'assistant', status, content: [part] }
  const whole = {
    ...head,
    status,
    incomplete_details: wasCut(script) ? { reason: 'max_output_tokens' } : null,
    output: [item],
    usage: {
      input_tokens: promptTokens,
      input_tokens_details: { cached_tokens: cachedTokens },
      output_tokens: outputTokens,
      output_tokens_details: { reasoning_tokens: reasoningTokens },
      total_tokens: (promptTokens ?? 0) + (outputTokens ?? 0),
    },
  }
  return {
    opening:
      typed('response.created', { response: { ...head, status: 'in_progress', output: [] } }) +
      typed('response.output_item.added', { output_index: 0, item: { ...item, status: 'in_progress', content: [] } }) +
      typed('response.content_part.added', { ...place, part: { ...part, text: '' } }),
    chunk: ({ text, reasoning }) =>
      typed(reasoning ? 'response.reasoning_text.delta' : 'response.output_text.delta', { ...place, delta: text }),
    closing:
      typed('response.output_text.done', { ...place, text: part.text }) +
      typed('response.content_part.done', { ...place, part }) +
      typed('response.output_item.done', { output_index: 0, item }) +
      typed(`response.${status}`, { response: whole }),
    whole,
  }
}

const messages: Encoder = (script, { model }) => {
  const { promptTokens, cachedTokens, outputTokens } = script
  const head = { id: 'msg_fake', type: 'message', role: 'assistant', model, stop_sequence: null }
  const input = {
    input_tokens: promptTokens && promptTokens - (cachedTokens ?? 0),
    cache_read_input_tokens: cachedTokens,
  }
  const stop_reason = wasCut(script) ? 'max_tokens' : 'end_turn'
  return {
    opening:
      typed('message_start', {
        message: { ...head, content: [], stop_reason: null, usage: { ...input, output_tokens: 0 } },
      }) + typed('content_block_start', { index: 0, content_block: { type: 'text', text: '' } }),
    chunk: ({ text, reasoning }) =>
      typed('content_block_delta', {
        index: 0,
        delta: reasoning ? { type: 'thinking_delta', thinking: text } : { type: 'text_delta', text },
      }),
    closing:
      typed('content_block_stop', { index: 0 }) +
      typed('message_delta', { delta: { stop_reason, stop_sequence: null }, usage: { output_tokens: outputTokens } }) +
      typed('message_stop', {}),
    whole: {
      ...head,
      content: [{ type: 'text', text: textOf(script) }],
      stop_reason,
      usage: { ...input, output_tokens: outputTokens },
    },
  }
}

export const ENCODERS: Record<Dialect['name'], Encoder> = { ollama, chat, responses, messages }

/** An error in the shape that the dialect's clients expect. */
export const errorBody = ({ name }: Dialect, message: string, type = 'api_error'): JsonObject =>
  name === 'ollama'
    ? { error: message }
    : { type: 'error', error: { type, message }, ...(name === 'responses' && { message }) }

export const errorFrame = (dialect: Dialect, message: string): string =>
  frameText(dialect.framing, JSON.stringify(errorBody(dialect, message)), dialect.name === 'chat' ? undefined : 'error')
