/** A module for an installed project, with the clients that need Node 22. It prints what each of them read. */
export const NEWER_CLIENTS = `import { GoogleGenAI } from '@google/genai'
  import { fakeDaemon, observe } from 'inference-budget'
  import { createServer } from 'node:http'
  import { once } from 'node:events'
  import OpenAI from 'openai-7'

  const { url, close } = await fakeDaemon({
    speed: Infinity,
    replies: [
      { when: { includes: 'shipped' }, text: 'It has left.' },
      { when: { includes: 'Where' }, toolCalls: [{ name: 'look_up', arguments: { order: 7 } }] },
    ],
  })
  const gemini = (baseUrl) => new GoogleGenAI({ apiKey: 'k', vertexai: false, httpOptions: { baseUrl } })
  const { models, chats } = gemini(url)
  const parameters = { type: 'OBJECT', properties: { order: { type: 'INTEGER', minimum: 1 } }, required: ['order'] }
  const chat = chats.create({ model: 'm', config: { tools: [{ functionDeclarations: [{ name: 'look_up', parameters }] }] } })
  const [{ name, args }] = (await chat.sendMessage({ message: 'Where is it?' })).functionCalls
  let said = ''
  for await (const { text } of await chat.sendMessageStream({ message: { functionResponse: { name, response: { status: 'shipped' } } } })) said += text ?? ''
  const config = { responseMimeType: 'application/json', responseSchema: parameters }
  const json = JSON.parse((await models.generateContent({ model: 'm', contents: 'Hi', config })).text)
  const { embeddings } = await models.embedContent({ model: 'e', contents: ['a', 'b'], config: { outputDimensionality: 8 } })
  await close()

  // A made-up model that thinks, recorded so that the fake daemon serves its reasoning in other dialects.
  const frames = [{ thinking: 'Let me ' }, { thinking: 'see.' }, { response: 'Four.' }, { done: true, done_reason: 'stop', eval_count: 3, prompt_eval_count: 2 }]
  const thinker = createServer((_request, response) => response.end(frames.map((frame) => JSON.stringify({ done: false, ...frame }) + '\\n').join('')))
  await once(thinker.listen(0, '127.0.0.1'), 'listening')
  const ask = () => fetch('http://127.0.0.1:' + thinker.address().port + '/api/generate', { method: 'POST', body: '{"model":"m","prompt":"p"}' })
  await observe(ask, { runs: 1, source: 'record', recording: 'thinker.json', keepText: true })
  thinker.close().closeAllConnections()

  const served = await fakeDaemon({ recording: 'thinker.json', speed: Infinity })
  const stream = new OpenAI({ baseURL: served.url + '/v1', apiKey: 'k' }).responses.stream({ model: 'm', input: 'Hi' })
  let thought = ''
  stream.on('response.reasoning_text.delta', ({ delta }) => (thought += delta))
  const { output } = await stream.finalResponse()
  const { candidates } = await gemini(served.url).models.generateContent({ model: 'm', contents: 'Hi' })
  await served.close()

  console.log(JSON.stringify({
    gemini: { args, said, json, sizes: embeddings.map(({ values }) => values.length), parts: candidates[0].content.parts },
    openai: { thought, items: output.map(({ type, content }) => [type, content[0].text]) },
  }))`

/** Runs an agent on each SDK against the fake daemon, and then against recordings of that. It prints what they read. */
export const NEWER_ROUTES = `import { createGoogleGenerativeAI } from '@ai-sdk/google-4'
  import { GoogleGenAI } from '@google/genai'
  import { createGateway, generateText, jsonSchema, Output, stepCountIs, streamText } from 'ai-7'
  import { fakeDaemon, observe } from 'inference-budget'

  const { url, close } = await fakeDaemon({
    speed: Infinity,
    replies: [
      { when: { includes: 'shipped' }, text: 'It has left.' },
      { when: { includes: 'Where' }, toolCalls: [{ name: 'look_up', arguments: { order: 7 } }] },
    ],
  })
  const schema = { type: 'object', properties: { order: { type: 'integer', minimum: 1 } }, required: ['order'] }

  const viaAi = (model) => (stream) => {
    const ask = (options) => (stream ? streamText : generateText)({ model, maxRetries: 0, ...options })
    const tools = { look_up: { inputSchema: jsonSchema(schema), execute: ({ order }) => order + ' shipped' } }
    return {
      agent: async () => (await ask({ prompt: 'Where is it?', tools, stopWhen: stepCountIs(3) })).text,
      json: async () => (await ask({ prompt: 'Hi', output: Output.object({ schema: jsonSchema(schema) }) })).output,
    }
  }
  const viaGenAi = (stream) => {
    const { interactions } = new GoogleGenAI({ apiKey: 'k', vertexai: false, httpOptions: { baseUrl: url } })
    async function ask(request) {
      const answer = await interactions.create({ model: 'm', stream, ...request })
      if (!stream) return { id: answer.id, step: answer.steps[0], text: answer.output_text }
      const read = { text: '' }
      for await (const { interaction, step, delta } of answer)
        Object.assign(read, { id: interaction?.id ?? read.id, step: step ?? read.step, text: read.text + (delta?.text ?? '') })
      return read
    }
    return {
      async agent() {
        const tools = [{ type: 'function', name: 'look_up', parameters: schema }]
        const { id, step } = await ask({ input: 'Where is it?', tools })
        const input = [{ type: 'function_result', call_id: step.id, name: step.name, result: 'shipped' }]
        return (await ask({ previous_interaction_id: id, input, tools })).text
      },
      json: async () => JSON.parse((await ask({ input: 'Hi', response_format: { type: 'text', mime_type: 'application/json', schema } })).text),
    }
  }
  const clients = {
    gateway: viaAi(createGateway({ baseURL: url + '/v4/ai', apiKey: 'k' })('acme/m')),
    google: viaAi(createGoogleGenerativeAI({ baseURL: url + '/v1beta', apiKey: 'k' }).interactions('m')),
    genai: viaGenAi,
  }

  const read = {}
  for (const source of ['record', 'replay']) {
    for (const [name, make] of Object.entries(clients))
      for (const stream of [false, true])
        for (const [job, ask] of Object.entries(make(stream))) {
          const recording = [name, stream, job, 'json'].join('.')
          let got
          const options = { runs: 1, warmup: 0, source, recording, keepText: job === 'agent' }
          const { samples } = await observe(async () => void (got = await ask()), options)
          read[source + ' ' + recording] = [got, samples.filter(({ outputTokens }) => outputTokens > 0).length]
        }
    await close()
  }
  console.log(JSON.stringify(read))`
