import { asList, asObject, asText, type JsonObject, parseJson } from '../../support/json.ts'
import { type Answer, addOutput, updateAnswer } from '../answer.ts'
import { readContent } from '../content.ts'
import type { Dialect, Message } from '../dialect.ts'
import {
  type Block,
  callsTools,
  enclose,
  listBlocks,
  makeId,
  typedError,
  typedEvent,
  wasCut,
} from '../fake-answers/script.ts'
import { prefixing } from '../prompt/cache-prefix.ts'
import { isChatCall, modelInBody, readSettings, streamsWhenAsked, turns } from '../prompt/request-parts.ts'
import { readUsage } from '../usage.ts'

/** The Claude models that refuse a system turn among the messages. */
const EARLIER_CLAUDE = /claude-(3|haiku-4|sonnet-4|sonnet-5(?![-.]\d\b)|opus-4(?![-.][89]\b)|mythos-preview)/

/** Later Claude models take a system turn between a user's turn and the answer. Any other joins the system prompt. */
const mayStayInPlace = (model: string, all: readonly Message[], i: number) =>
  model.includes('claude-') &&
  !EARLIER_CLAUDE.test(model) &&
  all[i - 1]?.role === 'user' &&
  (all[i + 1]?.role ?? 'assistant') === 'assistant'

export const messagesDialect: Dialect = {
  label: "Anthropic's Messages events",
  kind: 'generation',
  provider: 'anthropic',
  route: /\/v1\/messages$/,
  pastedRoute: /\/messages$/,
  framing: 'sse',
  ending: /message_stop|"stop_reason"\s*:\s*"/,
  descriptive: ['stop_reason'],

  build(ask, apiPath) {
    const all = turns(ask)
    const spoken = all.filter((turn, i) => turn.role !== 'system' || mayStayInPlace(ask.model, all, i))
    const system = [ask.system, ...all.map((turn) => (spoken.includes(turn) ? undefined : turn.content))]
      .filter(Boolean)
      .flatMap((part) => (typeof part === 'string' ? [{ type: 'text', text: part }] : asList(part)))
    return {
      path: `${apiPath}/messages`,
      body: {
        model: ask.model,
        system: spoken.length < all.length ? system : ask.system,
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
      case 'message':
        addOutput(answer, atMs, readContent(frame))
        readMessage(frame, answer)
        answer.done = true
        return true
      case 'message_start': {
        const message = asObject(frame.message)
        // The output count is a placeholder here. The real one comes with message_delta.
        const usage = { ...asObject(message.usage), output_tokens: null, total_tokens: null }
        readMessage({ ...message, usage }, answer)
        return true
      }
      case 'content_block_start': {
        const block = asObject(frame.content_block)
        // A tool call's block opens with an empty input, unless the whole call arrives at once.
        const isOpening = block.input !== undefined && Object.keys(asObject(block.input)).length === 0
        if (!isOpening) addOutput(answer, atMs, readContent({ content: [block] }))
        return true
      }
      case 'content_block_delta':
        addOutput(answer, atMs, readContent({ ...delta, content: delta.text ?? delta.partial_json }))
        return true
      case 'message_delta':
        readMessage({ ...delta, usage: frame.usage ?? delta.usage }, answer)
        // message_stop may never come.
        answer.done ||= Boolean(answer.finishReason && answer.usage?.output)
        return true
      case 'message_stop':
        answer.done = true
        return true
      default:
        return frame.type === 'content_block_stop' || frame.type === 'ping'
    }
  },

  write(script, asking) {
    const { promptTokens, cachedTokens, outputTokens, reasoningTokens } = script
    const head = {
      id: makeId('msg_', asking),
      type: 'message',
      role: 'assistant',
      model: asking.model,
      stop_sequence: null,
    }
    const input = {
      input_tokens: promptTokens && promptTokens - (cachedTokens ?? 0),
      cache_read_input_tokens: cachedTokens,
    }
    const output = {
      output_tokens: outputTokens,
      output_tokens_details: reasoningTokens ? { thinking_tokens: reasoningTokens } : undefined,
    }
    const stop_reason = wasCut(script) ? 'max_tokens' : callsTools(script) ? 'tool_use' : 'end_turn'
    const blocks = listBlocks(script)
    return {
      opening: typedEvent('message_start', {
        message: { ...head, content: [], stop_reason: null, usage: { ...input, output_tokens: 0 } },
      }),
      chunks: blocks.flatMap((block, index) => {
        const { empty, delta } = writeBlock(block)
        const [type, key] = delta
        return enclose(
          typedEvent('content_block_start', { index, content_block: empty }),
          block.pieces.map((piece) => typedEvent('content_block_delta', { index, delta: { type, [key]: piece } })),
          typedEvent('content_block_stop', { index }),
        )
      }),
      closing:
        typedEvent('message_delta', { delta: { stop_reason, stop_sequence: null }, usage: output }) +
        typedEvent('message_stop', {}),
      whole: {
        ...head,
        content: blocks.map((block) => writeBlock(block).whole),
        stop_reason,
        usage: { ...input, ...output },
      },
    }
  },
  writeError: (message, type) => ({ body: typedError(message, type), event: 'error' }),
}

function readMessage(message: JsonObject, answer: Answer): void {
  updateAnswer(answer, {
    model: asText(message.model),
    finishReason: asText(message.stop_reason),
    reasoningSummarised: true,
  })
  readUsage(message.usage, answer, true)
}

/** The three forms of a block: empty for its start event, the field names of its deltas, and complete. */
function writeBlock({ text, reasoning, tool }: Block) {
  if (tool) {
    const empty = { type: 'tool_use', ...tool, input: {} }
    return { empty, delta: ['input_json_delta', 'partial_json'] as const, whole: { ...empty, input: parseJson(text) } }
  }
  const key = reasoning ? 'thinking' : 'text'
  const empty = { type: key, [key]: '', signature: reasoning ? 'fake' : undefined }
  return { empty, delta: [`${key}_delta`, key] as const, whole: { ...empty, [key]: text } }
}
