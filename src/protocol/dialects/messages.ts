import { asAmount, asList, asObject, asText, type JsonObject } from '../../support/json.ts'
import { type Answer, addOutput, learn } from '../answer.ts'
import { prefixing } from '../cache-prefix.ts'
import type { Dialect } from '../dialect.ts'
import { isChatCall, modelInBody, readSettings, streamsWhenAsked, turns } from '../request-parts.ts'
import { type Asking, type Encoding, joinText, type Script, typedError, typedEvent, wasCut } from '../script.ts'

/** Anthropic's Messages API. */
export const messagesDialect: Dialect = {
  label: "Anthropic's Messages events",
  kind: 'generation',
  provider: 'anthropic',
  route: /\/v1\/messages$/,
  pastedRoute: /\/messages$/,
  framing: 'sse',
  descriptive: ['stop_reason'],

  build(ask, apiPath) {
    // This API has no system role, so such messages join the top-level system prompt.
    const spoken = turns(ask).filter(({ role }) => role !== 'system')
    const system = [ask.system, ...turns(ask).map(({ role, content }) => (role === 'system' ? content : undefined))]
      .filter(Boolean)
      .flatMap((part) => (typeof part === 'string' ? [{ type: 'text', text: part }] : asList(part)))
    return {
      path: `${apiPath}/messages`,
      body: {
        model: ask.model,
        system: spoken.length < turns(ask).length ? system : ask.system,
        messages: spoken,
        max_tokens: ask.maxTokens,
        temperature: ask.temperature,
        stream: true,
      },
    }
  },
  isCall: isChatCall,
  model: modelInBody,
  isStreamed: streamsWhenAsked,
  settings: (body) => readSettings(body, body.max_tokens),
  prompt: (body) => [body.system, body.messages, body.tools],
  withPrefix: prefixing({ system: 'system', input: 'messages' }),

  read(frame, atMs, answer) {
    const delta = asObject(frame.delta)
    switch (frame.type) {
      case 'message': {
        const blocks = asList(frame.content).map(asObject)
        addOutput(answer, atMs, blocks.map((block) => asText(block.text) ?? asText(block.name) ?? '').join(''))
        readMessage(frame, answer)
        answer.done = true
        return true
      }
      case 'message_start':
        readMessage(asObject(frame.message), answer)
        // The count here is a placeholder: the real one comes with message_delta.
        answer.outputTokens = null
        return true
      case 'content_block_delta':
        addOutput(answer, atMs, asText(delta.text) ?? asText(delta.partial_json), asText(delta.thinking))
        return true
      case 'message_delta':
        readMessage({ ...delta, usage: frame.usage }, answer)
        return true
      case 'message_stop':
        answer.done = true
        return true
      default:
        return frame.type === 'content_block_start' || frame.type === 'content_block_stop' || frame.type === 'ping'
    }
  },

  write,
  writeError: (message, type) => ({ body: typedError(message, type), event: 'error' }),
}

function readMessage(message: JsonObject, answer: Answer): void {
  const usage = asObject(message.usage)
  const fromCache = () => (answer.cachedTokens ?? 0) + (answer.cacheWriteTokens ?? 0)
  // input_tokens leaves out what was read from the cache or written to it, and each of the three may come alone.
  const fresh =
    asAmount(usage.input_tokens) ?? (answer.promptTokens === null ? null : answer.promptTokens - fromCache())
  learn(answer, {
    model: asText(message.model),
    finishReason: asText(message.stop_reason),
    cachedTokens: asAmount(usage.cache_read_input_tokens),
    cacheWriteTokens: asAmount(usage.cache_creation_input_tokens),
    outputTokens: asAmount(usage.output_tokens),
    reasoningTokens: asAmount(asObject(usage.output_tokens_details).thinking_tokens),
    reasoningSummarised: true,
  })
  if (fresh !== null) answer.promptTokens = fresh + fromCache()
}

function write(script: Script, asking: Asking): Encoding {
  const { model } = asking
  const { promptTokens, cachedTokens, outputTokens } = script
  const head = { id: 'msg_fake', type: 'message', role: 'assistant', model, stop_sequence: null }
  const input = {
    input_tokens: promptTokens && promptTokens - (cachedTokens ?? 0),
    cache_read_input_tokens: cachedTokens,
  }
  const stop_reason = wasCut(script) ? 'max_tokens' : 'end_turn'
  return {
    opening:
      typedEvent('message_start', {
        message: { ...head, content: [], stop_reason: null, usage: { ...input, output_tokens: 0 } },
      }) + typedEvent('content_block_start', { index: 0, content_block: { type: 'text', text: '' } }),
    chunk: ({ text, reasoning }) =>
      typedEvent('content_block_delta', {
        index: 0,
        delta: reasoning ? { type: 'thinking_delta', thinking: text } : { type: 'text_delta', text },
      }),
    closing:
      typedEvent('content_block_stop', { index: 0 }) +
      typedEvent('message_delta', {
        delta: { stop_reason, stop_sequence: null },
        usage: { output_tokens: outputTokens },
      }) +
      typedEvent('message_stop', {}),
    whole: {
      ...head,
      content: [{ type: 'text', text: joinText(script) }],
      stop_reason,
      usage: { ...input, output_tokens: outputTokens },
    },
  }
}
