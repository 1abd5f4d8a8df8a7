import java.lang.reflect.Field;
import java.net.InetAddress;
import sun.misc.Unsafe;

/** Makes "every interface" mean loopback, for each server socket that this JVM opens. */
public class LoopbackAgent {
    public static void premain(String arguments) throws Exception {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        // Unsafe needs no --add-opens, which would hide the faults of old Flinks on new Javas.
        Field instance = Unsafe.class.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        Unsafe unsafe = (Unsafe) instance.get(null);
        Field impl = InetAddress.class.getDeclaredField("impl");
        Object stack = unsafe.getObject(unsafe.staticFieldBase(impl), unsafe.staticFieldOffset(impl));
        Field wildcard = stack.getClass().getDeclaredField("anyLocalAddress");
        unsafe.putObject(stack, unsafe.objectFieldOffset(wildcard), loopback);
    }
}
