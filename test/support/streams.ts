// One made-up answer in each wire format, written without the product's encoders.

import { expect } from 'vitest'
import { decode } from '../../src/protocol/decode.ts'
import { scrub } from '../../src/protocol/privacy/scrub.ts'
import { event, exchangeOf, line, PATHS, resultOfExchanges } from './results.ts'

const choice = (more) => event({ choices: [{ index: 0, ...more }] })
const openAiEnd = ({ reason = 'stop', usage, tokens }) =>
  choice({ finish_reason: reason }) +
  event({ choices: [], usage: { prompt_tokens: 9, completion_tokens: tokens, ...usage } }) +
  event('[DONE]')

export const FORMATS = {
  openai: { text: (content) => choice({ delta: { content } }), end: openAiEnd },
  completions: { text: (text) => choice({ text }), end: openAiEnd },
  'openai-responses': {
    text: (delta) => event({ type: 'response.output_text.delta', delta }),
    end: ({ reason, usage, tokens }) =>
      event({
        type: reason ? 'response.incomplete' : 'response.completed',
        response: { incomplete_details: { reason }, usage: { input_tokens: 9, output_tokens: tokens, ...usage } },
      }),
  },
  anthropic: {
    text: (text) => event({ type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text } }),
    end: ({ reason = 'end_turn', usage, tokens }) =>
      event({
        type: 'message_delta',
        delta: { stop_reason: reason },
        usage: { input_tokens: 9, output_tokens: tokens, ...usage },
      }) + event({ type: 'message_stop' }),
  },
  gemini: {
    text: (text) => event({ candidates: [{ content: { parts: [{ text }] } }] }),
    end: ({ reason = 'STOP', usage, tokens }) =>
      event({
        candidates: [{ finishReason: reason }],
        usageMetadata: { promptTokenCount: 9, candidatesTokenCount: tokens },
        usage,
      }),
  },
  ollama: {
    text: (response) => line({ response, done: false }),
    end: ({ reason = 'stop', usage, tokens }) =>
      line({ done: true, done_reason: reason, prompt_eval_count: 9, eval_count: tokens, usage }),
  },
}

const PRICE = { input: 1, output: 10, cachedInput: 0.1, cacheWrite: 2 }

/** The result of these reads, which must be the same once they have lost their text. */
export function resultOfReads(format, reads, options = {}) {
  const exchange = exchangeOf(PATHS[format], reads, options.exchange)
  const read = (one) => resultOfExchanges([one], { price: PRICE, each: () => ({ maxTokens: null }), ...options })
  const result = read(exchange)
  if (decode(exchange).answer) expect(read(scrub(exchange, undefined, false))).toEqual(result)
  return result
}

/** Chunks of text 100 ms apart, from 100 ms, and then the end. */
export function streamed(format, texts, { tokens = texts.length, after = '', ...ending } = {}, options = {}) {
  const { text, end } = FORMATS[format]
  const reads = texts.map((piece, i) => [100 * (i + 1), [piece].flat().map(text).join('')])
  return resultOfReads(format, [...reads, [100 * texts.length, end({ tokens, ...ending }) + after]], options)
}
