/** Model routes that no dialect decodes. Where an app could have the same path, the body must also contain `field`. */
const OTHER_ROUTES: { route: RegExp; field?: string }[] = [
  // Bedrock and SageMaker
  { route: /(?<=\/model\/.+)\/(invoke|converse)(-with-response-stream|-with-bidirectional-stream|-stream)?$/ },
  { route: /(?<=\/endpoints\/[^/]+)\/invocations(-response-stream)?$/ },
  // Gemini and Vertex, over HTTP and gRPC
  { route: /(:|%3A)((stream)?(generateContent|rawPredict)|(batchE|e)mbedContents?|predict)$/i },
  { route: /(?<=\.(Prediction|Generative)Service)\/\w*(Predict|Content)s?$/ },
  // OpenAI's other routes, also on compatible servers
  { route: /(?<=\/v1|\/deployments\/[^/]+)\/moderations$/ },
  { route: /\/responses\/compact$/ },
  { route: /\/decisions$/, field: 'questions' },
  { route: /\/(audio\/(speech|transcriptions|translations)|images\/(generations|edits))$/ },
  // Cloudflare, Vercel's gateway and Replicate
  { route: /\/ai\/run(?=\/@)/ },
  { route: /\/ai\/(image|video|speech|transcription|decision|extraction)-model$/ },
  { route: /(?<=^\/v1(\/.+)?)\/predictions$/, field: 'input' },
  // Cohere, Hugging Face's servers, and llama-server's own
  { route: /\/v[12]\/(chat|embed|generate)$/, field: 'model' },
  { route: /^\/(generate|generate_stream|embed)$/, field: 'inputs' },
  { route: /^\/(completions?|infill)$/, field: 'prompt' },
  { route: /^\/embedding$/, field: 'content' },
]

/** `name` leaves out the rest of the path, which may hold an account's id. */
export function findOtherRoute(path: string): { name: string; field?: string } | undefined {
  for (const { route, field } of OTHER_ROUTES) {
    const [name] = route.exec(path) ?? []
    if (name) return { name: name === path ? name : `/…${name}`, field }
  }
  return undefined
}

/** The routes that count a prompt's tokens without running a model. */
export const TOKEN_COUNT_ROUTE = /(?<=\/messages)\/count_tokens$|(?<=\/responses)\/input_tokens$|(:|%3[Aa])countTokens$/

/** The routes that came with format 2 of the call snapshot. Earlier releases took their calls for the app's own work. */
const NEWER_ROUTES =
  /\/(interactions|responses\/compact|decisions|(reranking|video|speech|transcription|decision|extraction)-model)$/

export const isNewerRoute = (path: string): boolean => NEWER_ROUTES.test(path)
