export type Method = (...args: unknown[]) => unknown

/** Replaces a method. `call` is the original method, bound to the same object. */
type Wrapper<This> = (call: Method, args: unknown[], self: This) => unknown

/** Wraps a method of an object or a prototype, and returns the function that restores it. */
export function wrap<This extends object>(host: This, name: string, wrapper: Wrapper<This>): () => void {
  const own = Object.getOwnPropertyDescriptor(host, name)
  // An inherited method is looked up on each call, so that a later patch further up still takes effect.
  const original = (): Method => own?.value ?? Reflect.get(Object.getPrototypeOf(host), name)
  function wrapped(this: This, ...args: unknown[]): unknown {
    return wrapper((...given) => original().apply(this, given), args, this)
  }
  Object.defineProperty(host, name, { value: wrapped, writable: true, configurable: true })
  return () => {
    // Other code has wrapped the method since, and restoring it would remove that wrapper.
    if (Reflect.get(host, name) !== wrapped) return
    if (own) Object.defineProperty(host, name, own)
    else Reflect.deleteProperty(host, name)
  }
}
