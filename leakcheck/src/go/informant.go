// tfacc lays this file over a package's tests where it cannot read their memory. It is never written into the package.
//
// The imports have other names, so that none collides with a name of the package.
package informant_test

import (
	tfaccOS "os"
	tfaccRuntime "runtime"
	tfaccStrconv "strconv"
	tfaccSyscall "syscall"
	tfaccTesting "testing"
	tfaccTime "time"
	tfaccUnsafe "unsafe"
)

type tfaccInformant struct {
	folder string
	// questions is the descriptor of a file to which tfacc appends them.
	questions int
	timer     *tfaccTime.Timer
	buffer    []byte
}

func init() {
	const variable = "LEAKCHECK_GO_INFORMANT"
	folder := tfaccOS.Getenv(variable)
	// A test may start its own binary again, and that process must not answer.
	tfaccOS.Unsetenv(variable)
	if tfaccOS.Mkdir(folder, 0700) != nil {
		return
	}
	flags := tfaccSyscall.O_CREAT | tfaccSyscall.O_RDONLY | tfaccSyscall.O_CLOEXEC
	questions, err := tfaccSyscall.Open(folder+"/questions", flags, 0600)
	// The lock tells tfacc that this process lives.
	if err != nil || tfaccSyscall.Flock(questions, tfaccSyscall.LOCK_EX) != nil {
		return
	}
	informant := &tfaccInformant{folder: folder, questions: questions, buffer: make([]byte, 1<<20)}
	informant.timer = tfaccTime.AfterFunc(tfaccTime.Hour, informant.attend)
	informant.timer.Reset(0)
}

// attend runs on a timer, since a goroutine of its own would fail a suite that uses goleak.
// Until it is asked it allocates nothing, since a test may count allocations.
func (informant *tfaccInformant) attend() {
	if length, _ := tfaccSyscall.Read(informant.questions, informant.buffer[:64]); length > 0 {
		answer := informant.answer(string(informant.buffer[:length]))
		draft := informant.folder + "/draft"
		if tfaccOS.WriteFile(draft, answer, 0600) == nil {
			tfaccOS.Rename(draft, informant.folder+"/answer")
		}
	}
	informant.timer.Reset(2 * tfaccTime.Millisecond)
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
