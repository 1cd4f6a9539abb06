// tfacc lays this file over a package's tests where it cannot read their memory. It is never written into the package.
//
// The imports have other names, so that none collides with a name of the package.
package informant_test

import (
	tfaccOS "os"
	tfaccRuntime "runtime"
	tfaccStrconv "strconv"
	tfaccTesting "testing"
	tfaccTime "time"
	tfaccUnsafe "unsafe"
)

type tfaccInformant struct {
	folder string
	buffer []byte
}

func init() {
	const variable = "LEAKCHECK_GO_INFORMANT"
	folder := tfaccOS.Getenv(variable)
	// A test may start its own binary again, and that process must not answer.
	tfaccOS.Unsetenv(variable)
	if tfaccOS.Mkdir(folder, 0700) == nil {
		informant := &tfaccInformant{folder: folder, buffer: make([]byte, 1<<20)}
		informant.attend()
	}
}

// attend runs on a timer. A goroutine of its own would fail a suite that uses goleak.
func (informant *tfaccInformant) attend() {
	question, err := tfaccOS.ReadFile(informant.folder + "/question")
	if err == nil && tfaccOS.Remove(informant.folder+"/question") == nil {
		draft := informant.folder + "/answer.draft"
		if tfaccOS.WriteFile(draft, informant.answer(string(question)), 0600) == nil {
			tfaccOS.Rename(draft, informant.folder+"/answer")
		}
	}
	tfaccTime.AfterFunc(2*tfaccTime.Millisecond, informant.attend)
}

// answer gives the name of the test whose address is in the question, or else a dump.
func (informant *tfaccInformant) answer(question string) []byte {
	number, err := tfaccStrconv.ParseUint(question, 10, 64)
	if err != nil {
		return informant.dump()
	}
	// tfacc asks only about a test that is waiting for a command, so its T is alive.
	address := uintptr(number)
	test := *(**tfaccTesting.T)(tfaccUnsafe.Pointer(&address))
	return []byte(test.Name())
}

// dump is empty if it would be so large that the tests spent most of their time on it.
func (informant *tfaccInformant) dump() []byte {
	const mostBytes = 64 << 20
	for {
		length := tfaccRuntime.Stack(informant.buffer, true)
		if length < len(informant.buffer) {
			return informant.buffer[:length]
		}
		if length >= mostBytes {
			return nil
		}
		informant.buffer = make([]byte, 2*length)
	}
}
