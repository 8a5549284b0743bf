// The official clients, each with one way to ask for text, for JSON and for an agent's loop with one tool.
import { createOpenAI } from '@ai-sdk/openai'
import Anthropic from '@anthropic-ai/sdk'
import { HumanMessage } from '@langchain/core/messages'
import { tool as langChainTool } from '@langchain/core/tools'
import { ChatOpenAI } from '@langchain/openai'
import { createGateway, generateText, Output, stepCountIs, streamText, tool } from 'ai'
import { Ollama } from 'ollama'
import OpenAI from 'openai'
import { zodResponseFormat, zodTextFormat } from 'openai/helpers/zod'
import { z } from 'zod'

export const ORDER = z.object({
  order: z.number().int().min(1000),
  speed: z.enum(['express', 'slow']),
  note: z.string(),
})

const SCHEMA = z.toJSONSchema(ORDER)
const TOOL = { name: 'look_up', description: 'Finds an order.' }
const MOST_STEPS = 4

const turn = (content) => ({ model: 'm', messages: [{ role: 'user', content }] })

export const gatewayAt = (url) => createGateway({ baseURL: `${url}/v3/ai`, apiKey: 'k' })

function viaAi(route, streamed) {
  const ask = (url, options) => {
    const model = route(createOpenAI({ baseURL: `${url}/v1`, apiKey: 'k' }), gatewayAt(url))
    return (streamed ? streamText : generateText)({ model, maxRetries: 0, ...options })
  }
  return {
    json: async (url, prompt) => (await ask(url, { prompt, output: Output.object({ schema: ORDER }) })).output,
    async agent(url, prompt, execute) {
      const tools = { [TOOL.name]: tool({ inputSchema: ORDER, execute }) }
      return (await ask(url, { prompt, tools, stopWhen: stepCountIs(MOST_STEPS) })).text
    },
  }
}

function viaLangChain(stream, more = {}) {
  // With `streaming: true`, invoke() would download a tokenizer.
  async function ask(model, input) {
    if (!stream) return model.invoke(input)
    let whole
    for await (const chunk of await model.stream(input)) whole = whole?.concat?.(chunk) ?? chunk
    return whole
  }
  const chat = (url) =>
    new ChatOpenAI({ model: 'm', apiKey: 'k', maxRetries: 0, configuration: { baseURL: `${url}/v1` }, ...more })
  return {
    json: (url, prompt) => ask(chat(url).withStructuredOutput(ORDER), prompt),
    async agent(url, prompt, execute) {
      const lookUp = langChainTool(execute, { ...TOOL, schema: ORDER })
      const model = chat(url).bindTools([lookUp])
      // By id, as the state of a LangGraph agent holds them.
      const messages = new Map([['question', new HumanMessage(prompt)]])
      for (let step = 0; step < MOST_STEPS; step++) {
        const answer = await ask(model, [...messages.values()])
        if (messages.has(answer.id)) throw new Error(`Two answers have the id ${answer.id}.`)
        messages.set(answer.id, answer)
        if (answer.tool_calls.length === 0) return answer.text
        for (const call of answer.tool_calls) messages.set(call.id, await lookUp.invoke(call))
      }
    },
  }
}

const openAi = (url) => new OpenAI({ baseURL: `${url}/v1`, apiKey: 'k', maxRetries: 0 })

const viaOpenAiChat = (stream) => ({
  async json(url, prompt) {
    const { completions } = openAi(url).chat
    const request = { ...turn(prompt), response_format: zodResponseFormat(ORDER, 'order') }
    const answer = await (stream ? completions.stream(request).finalChatCompletion() : completions.parse(request))
    return answer.choices[0].message.parsed
  },
  agent(url, prompt, execute) {
    const parse = (text) => ORDER.parse(JSON.parse(text))
    const tools = [
      { type: 'function', function: { ...TOOL, parameters: SCHEMA, parse, function: (args) => execute(args) } },
    ]
    return openAi(url)
      .chat.completions.runTools({ ...turn(prompt), tools, stream }, { maxChatCompletions: MOST_STEPS })
      .finalContent()
  },
})

function viaResponses(stream) {
  const ask = (url, request) =>
    stream ? openAi(url).responses.stream(request).finalResponse() : openAi(url).responses.parse(request)
  return {
    json: async (url, input) =>
      (await ask(url, { model: 'm', input, text: { format: zodTextFormat(ORDER, 'order') } })).output_parsed,
    async agent(url, prompt, execute) {
      const input = turn(prompt).messages
      for (let step = 0; step < MOST_STEPS; step++) {
        const { output } = await ask(url, {
          model: 'm',
          input,
          tools: [{ type: 'function', ...TOOL, parameters: SCHEMA }],
        })
        const calls = output.filter(({ type }) => type === 'function_call')
        if (calls.length === 0) return output[0].content[0].text
        for (const call of calls)
          input.push(call, {
            type: 'function_call_output',
            call_id: call.call_id,
            output: await execute(JSON.parse(call.arguments)),
          })
      }
    },
  }
}

function viaAnthropic(stream) {
  const client = (baseURL) => new Anthropic({ baseURL, apiKey: 'k', maxRetries: 0 })
  return {
    async json(url, prompt) {
      const { messages } = client(url)
      const request = {
        ...turn(prompt),
        max_tokens: 64,
        output_config: { format: { type: 'json_schema', schema: SCHEMA } },
      }
      const { content } = await (stream ? messages.stream(request).finalMessage() : messages.create(request))
      return JSON.parse(content[0].text)
    },
    async agent(url, prompt, execute) {
      const tools = [{ ...TOOL, input_schema: SCHEMA, parse: ORDER.parse, run: (args) => execute(args) }]
      const request = { ...turn(prompt), max_tokens: 64, max_iterations: MOST_STEPS, tools, stream }
      return (await client(url).beta.messages.toolRunner(request).runUntilDone()).content[0].text
    },
  }
}

function viaOllama(stream) {
  async function ask(host, request) {
    const answer = await new Ollama({ host }).chat({ ...request, stream })
    const message = { role: 'assistant', content: '', tool_calls: [] }
    for await (const { message: part } of stream ? answer : [answer]) {
      message.content += part.content
      message.tool_calls.push(...(part.tool_calls ?? []))
    }
    return message
  }
  return {
    json: async (url, prompt) => JSON.parse((await ask(url, { ...turn(prompt), format: SCHEMA })).content),
    async agent(url, prompt, execute) {
      const request = { ...turn(prompt), tools: [{ type: 'function', function: { ...TOOL, parameters: SCHEMA } }] }
      for (let step = 0; step < MOST_STEPS; step++) {
        const message = await ask(url, request)
        if (message.tool_calls.length === 0) return message.content
        request.messages.push(message)
        for (const { function: call } of message.tool_calls)
          request.messages.push({ role: 'tool', tool_name: call.name, content: await execute(call.arguments) })
      }
    },
  }
}

/** By the wire alone. Its SDK needs a newer Node, so the packed tests have it. */
function viaGemini(stream) {
  async function ask(url, request) {
    const route = stream ? 'streamGenerateContent?alt=sse' : 'generateContent'
    const answer = await fetch(`${url}/v1beta/models/m:${route}`, { method: 'POST', body: JSON.stringify(request) })
    const parts = (await answer.text())
      .match(/\{.*\}/g)
      .flatMap((frame) => JSON.parse(frame).candidates[0].content.parts)
    return { parts, text: parts.map(({ text = '' }) => text).join('') }
  }
  const opening = (text) => [{ role: 'user', parts: [{ text }] }]
  return {
    json: async (url, prompt) =>
      JSON.parse(
        (await ask(url, { contents: opening(prompt), generationConfig: { responseJsonSchema: SCHEMA } })).text,
      ),
    async agent(url, prompt, execute) {
      const contents = opening(prompt)
      for (let step = 0; step < MOST_STEPS; step++) {
        const { parts, text } = await ask(url, {
          contents,
          tools: [{ functionDeclarations: [{ ...TOOL, parametersJsonSchema: SCHEMA }] }],
        })
        const calls = parts.flatMap(({ functionCall }) => functionCall ?? [])
        if (calls.length === 0) return text
        contents.push({ role: 'model', parts })
        for (const { name, args } of calls)
          contents.push({
            role: 'user',
            parts: [{ functionResponse: { name, response: { status: await execute(args) } } }],
          })
      }
    },
  }
}

/** By the wire alone, for the same reason. */
function viaInteractions(stream) {
  async function ask(url, request) {
    const body = JSON.stringify({ model: 'm', stream, ...request })
    const answer = await (await fetch(`${url}/v1/interactions`, { method: 'POST', body })).text()
    const frames = answer.match(/\{.*\}/g).map((frame) => JSON.parse(frame))
    const join = (index) =>
      frames.map(({ delta, ...frame }) => (frame.index === index && (delta?.text ?? delta?.arguments)) || '').join('')
    const assemble = (step, text) =>
      step.name ? { ...step, arguments: JSON.parse(text) } : { ...step, content: [{ type: 'text', text }] }
    return frames[0].steps ?? frames.flatMap(({ step, index }) => (step ? assemble(step, join(index)) : []))
  }
  const response_format = { type: 'text', mime_type: 'application/json', schema: SCHEMA }
  return {
    json: async (url, input) => JSON.parse((await ask(url, { input, response_format }))[0].content[0].text),
    async agent(url, text, execute) {
      const input = [{ type: 'user_input', content: [{ type: 'text', text }] }]
      for (let step = 0; step < MOST_STEPS; step++) {
        const steps = await ask(url, { input, tools: [{ type: 'function', ...TOOL, parameters: SCHEMA }] })
        if (steps[0].type === 'model_output') return steps[0].content[0].text
        input.push(...steps)
        for (const call of steps)
          input.push({ type: 'function_result', call_id: call.id, result: await execute(call.arguments) })
      }
    },
  }
}

const MAKERS = {
  'ai on the AI Gateway': (stream) => viaAi((_openai, gateway) => gateway('acme/m'), stream),
  'ai on responses': (stream) => viaAi((openai) => openai('m'), stream),
  'ai on chat': (stream) => viaAi((openai) => openai.chat('m'), stream),
  'LangChain on chat': viaLangChain,
  'LangChain on responses': (stream) => viaLangChain(stream, { useResponsesApi: true }),
  'openai on chat': viaOpenAiChat,
  'openai on responses': viaResponses,
  '@anthropic-ai/sdk': viaAnthropic,
  ollama: viaOllama,
  "Gemini's API": viaGemini,
  "Gemini's Interactions API": viaInteractions,
}

/** `json(url, prompt)` gives an ORDER. `agent(url, prompt, execute)` gives the last text, after running the tool look_up. */
export const SDKS = Object.entries(MAKERS).flatMap(([name, make]) => [
  [name, make(false)],
  [`${name}, streamed`, make(true)],
])

export const FOUND = { order: 4711, speed: 'express', note: 'Zanzibar' }

export const AGENT_REPLIES = [
  { when: { includes: 'shipped' }, text: 'Your parcel left Zanzibar.' },
  {
    when: { includes: /where/i },
    toolCalls: [FOUND, { ...FOUND, order: 4712 }].map((found) => ({ name: TOOL.name, arguments: found })),
  },
  { when: { includes: 'Extract' }, json: FOUND },
]
